// From the z of growth_model.stan to its parameters, level by level. Nothing here changes the posterior.
(pop_a0, mu_a0) = noncentred_means_jacobian(z_pop_a0, z_mu_a0, tau_a0, mu_a0_guess,
                                            a0_count ./ (square(sigma_a0) + a0_variance), mean_a0_normal);
(pop_k, mu_k) = noncentred_means_jacobian(z_pop_k, z_mu_k, tau_k, mu_k_guess,
                                          k_count ./ (square(sigma_k) + k_variance), mean_k_normal);

// The data fix the innovations far better than sigma itself, which would make a ridge with rho.
mu_sigma = mu_innovation / innovation;
jacobian += -log(innovation);
if (noise_scale == 0) {
  sigma = rep_vector(mu_sigma, n_events);
} else {
  // On the log scale, about the normal distribution most like the prior.
  real typical = noise_scale == 2 ? mu_sigma : hypot(mu_sigma, sigma_sigma[1]);
  real spread = noise_scale == 2 ? sigma_sigma[1] : sigma_sigma[1] / typical;
  vector[n_events] log_sigma = noncentred_jacobian(z_sigma, log(typical), spread,
                                                   log_noise_guess - log(innovation), log_noise_precision);
  sigma = exp(log_sigma);
  jacobian += sum(log_sigma);
}

{
  vector[n_events] weight = inv_square(innovation * sigma);
  vector[n_events] mean_a0 = mu_a0[cell];
  vector[n_events] sd_a0 = rep_vector(sigma_a0, n_events);
  mean_a0[cut] = rep_vector(cut_a0_prior[2], n_events - n_born);
  sd_a0[cut] = rep_vector(cut_a0_prior[3], n_events - n_born);

  // k first. A curve's a0 and k trade off, so the prior of a0 says something about k too.
  vector[n_events] through_a0 = a0_per_k ./ (square(sd_a0) + inv(weight .* a0_information));
  vector[n_events] k_precision = weight .* k_information + through_a0 .* a0_per_k;
  k = noncentred_jacobian(z_k, mu_k[cell], rep_vector(sigma_k, n_events),
                          k_guess + through_a0 .* (mean_a0 - a0_guess) ./ k_precision, k_precision);
  // Then a0, given k.
  a0 = noncentred_jacobian(z_a0, mean_a0, sd_a0, a0_guess + a0_per_k .* (k - k_guess), weight .* a0_information);
}
