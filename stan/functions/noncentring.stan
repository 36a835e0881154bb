/**
 * Noncentre x ~ normal(mu, sd), so that z is near standard normal in the posterior.
 *
 * With precision 0 this is the textbook x = mu + sd * z, which suits data that say little about x. Data
 * that say much are allowed for by a least-squares guess and its precision (partial noncentring:
 * Papaspiliopoulos, Roberts and Sköld 2007). These two change the sampler's coordinates, never the posterior.
 */
vector noncentred_jacobian(vector z, vector mu, vector sd, vector guess, vector precision) {
  vector[rows(z)] scale = inv_sqrt(inv_square(sd) + precision);
  jacobian += sum(log(scale));
  return mu + (guess - mu) .* precision .* square(scale) + scale .* z;
}

/**
 * The two levels above the events, noncentred: the population's mean, and then each cell's about it.
 * Without a population, z_pop and tau are empty, and each cell's mean is noncentred on its prior.
 *
 * @param guess, precision where each cell's events put its mean, and how precisely
 * @param prior the centre and spread of the highest mean's prior
 * @return the population's mean, and the cells'
 */
tuple(vector, vector) noncentred_means_jacobian(vector z_pop, vector z_mu, vector tau, vector guess,
                                                vector precision, data vector prior) {
  vector[rows(z_pop)] pop;
  vector[rows(z_mu)] mu;
  vector[rows(z_mu)] each = ones_vector(rows(z_mu));
  if (rows(z_pop) == 0) {
    mu = noncentred_jacobian(z_mu, prior[1] * each, prior[2] * each, guess, precision);
  } else {
    vector[rows(z_mu)] weight = precision ./ (1 + square(tau[1]) * precision);
    pop = noncentred_jacobian(z_pop, prior[1:1], prior[2:2], [dot_product(weight, guess) / sum(weight)]',
                              [sum(weight)]');
    mu = noncentred_jacobian(z_mu, pop[1] * each, tau[1] * each, guess, precision);
  }
  return (pop, mu);
}

/**
 * Each event's sigma, noncentred on the log scale about the normal distribution most like its prior.
 *
 * @param noise_scale 0 if all share mu_sigma, 1 if they are normal about it, 2 if lognormal
 */
vector noncentred_scales_jacobian(vector z, real mu_sigma, real sigma_sigma, int noise_scale, vector guess,
                                  data vector precision) {
  vector[rows(guess)] log_sigma = rep_vector(log(mu_sigma), rows(guess));
  if (noise_scale > 0) {
    real typical = noise_scale == 2 ? mu_sigma : hypot(mu_sigma, sigma_sigma);
    real spread = noise_scale == 2 ? sigma_sigma : sigma_sigma / typical;
    log_sigma = noncentred_jacobian(z, rep_vector(log(typical), rows(z)), rep_vector(spread, rows(z)),
                                    guess, precision);
    jacobian += sum(log_sigma);
  }
  return exp(log_sigma);
}
