// An accelerator of growth_model.stan, for any law: the hyperparameters alone, with the population's means,
// the cells and the events integrated out. That marginal likelihood arrives as a polynomial. cellgrow then
// weighs every draw by the likelihood itself, and draws the lower levels (docs/method.md).
functions {
  #include fast/growth_functions.stan
}
data {
  #include fast/hyper_data.stan

  // The polynomial's variables, which are standardised: rho, persistence and any angles stretched, gamma,
  // and log(hypot(spread, floor, noise_share * mu_sigma)).
  vector<lower=0>[n_free] variable_floor, noise_share;
  vector[n_free] variable_centre, variable_scale;
  real<lower=0> least_scatter;  // if not 0, that of mu_sigma is divided by hypot(sigma_sigma, least_scatter)

  // A concave quadratic, which holds everywhere.
  vector[n_free] gradient;
  matrix[n_free, n_free] curvature;

  // The higher terms, in variables h that level off far from the centre. Matrix products sum them several
  // times faster than term by term: a quadratic form in [1, h, h^2, h^3], and a cubic form in h.
  matrix[1 + 3 * n_free, 1 + 3 * n_free] in_pairs;
  int<lower=0, upper=1> has_triples;
  matrix[n_free * n_free, n_free] in_triples;
}
parameters {
  vector[n_free] z_hyper;
}
transformed parameters {
  #include fast/hyper_values.stan
}
model {
  vector[n_free] x, h;
  vector[1 + 3 * n_free] powers;
  powers[1] = 1;
  for (i in 1:n_free) {
    real value = free[i] == 1 ? rho : free[i] == 2 ? persistence : working[free[i]];
    if (share_pad[i, 1] > 0) value = stretched(value, share_pad[i]);
    else if (noise_share[i] > 0) value = 0.5 * log(square(value) + square(variable_floor[i])
                                                   + square(noise_share[i] * mu_sigma));
    else if (variable_floor[i] > 0) value = 0.5 * log(square(value) + square(variable_floor[i]));
    x[i] = (value - variable_centre[i]) / variable_scale[i];
    if (free[i] == 4 && least_scatter > 0) x[i] /= sqrt(square(sigma_sigma) + square(least_scatter));
    h[i] = x[i] / sqrt(4 + square(x[i]) / 4);
    powers[1 + i] = h[i];
    powers[1 + n_free + i] = square(h[i]);
    powers[1 + 2 * n_free + i] = powers[1 + n_free + i] * h[i];
  }
  target += dot_product(gradient, x) - 0.5 * dot_product(x, curvature * x);
  target += dot_product(powers, in_pairs * powers);
  if (has_triples) target += dot_product(h, to_matrix(in_triples * h, n_free, n_free) * h);
}
