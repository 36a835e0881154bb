// Egg areas, in groups that share nothing. docs/stan.md shows how to run this and how to change it.
functions {
  #include functions/priors.stan
  #include functions/noncentring.stan
}
data {
  int<lower=1> n_eggs, n_groups;
  vector[n_eggs] area;                     // sorted by group
  array[n_groups] int<lower=1> first, last;  // each group's rows
  vector[4] mu_prior, sigma_prior;         // as functions/priors.stan spells them

  // Guesses, for noncentring. They change the sampler's speed, never the posterior.
  vector[n_groups] mean_area, count, log_sigma_guess, log_sigma_error;
  vector[2] mu_normal;                     // the centre and spread of mu's prior
}
parameters {
  vector[n_groups] z_mu, z_sigma;
}
transformed parameters {
  vector[n_groups] sigma = exp(log_sigma_guess + log_sigma_error .* z_sigma);  // sd of a group's areas
  jacobian += sum(log(sigma));
  vector[n_groups] mu                                                          // their mean
    = noncentred_jacobian(z_mu, rep_vector(mu_normal[1], n_groups), rep_vector(mu_normal[2], n_groups),
                          mean_area, count ./ square(sigma));
}
model {
  mu ~ prior(mu_prior);
  sigma ~ prior(sigma_prior);
  for (g in 1:n_groups) area[first[g]:last[g]] ~ normal(mu[g], sigma[g]);
}
