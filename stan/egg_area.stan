// Egg area, for each group: area ~ normal(mu, sigma), with priors as data.
functions {
  #include functions/priors.stan
}
data {
  int<lower=1> n_groups;
  vector[n_groups] n_eggs;       // the count, mean and squared deviations say all that the areas do
  vector[n_groups] mean_area;
  vector[n_groups] squares;
  vector[4] mu_prior;
  vector[4] sigma_prior;

  // The sampler's coordinates. None of these changes the posterior.
  vector[2] mu_outline;          // the prior's rough centre and spread
  vector[n_groups] log_sigma_centre;
  vector[n_groups] log_sigma_scale;
}
parameters {
  vector[n_groups] z_mu;
  vector[n_groups] z_sigma;
}
transformed parameters {
  vector[n_groups] sigma = exp(log_sigma_centre + log_sigma_scale .* z_sigma);
  // mu - mean_area, noncentred on sigma: small groups would otherwise make a funnel.
  vector[n_groups] mu_excess;
  {
    vector[n_groups] sd_mu = inv_sqrt(n_eggs ./ square(sigma) + inv_square(mu_outline[2]));
    mu_excess = square(sd_mu / mu_outline[2]) .* (mu_outline[1] - mean_area) + sd_mu .* z_mu;
    jacobian += sum(log(sigma .* sd_mu));
  }
}
model {
  for (g in 1:n_groups) {
    target += prior_lpdf(mean_area[g] + mu_excess[g] | mu_prior) + prior_lpdf(sigma[g] | sigma_prior);
  }
  target += -dot_product(n_eggs, log(sigma)) - 0.5 * sum((squares + n_eggs .* square(mu_excess)) ./ square(sigma));
}
