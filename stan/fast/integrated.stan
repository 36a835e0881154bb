// An accelerator of growth_model.stan, for any law: the hyperparameters alone, with the population's means,
// the cells and the events integrated out. That marginal likelihood arrives as a polynomial. cellgrow then
// weighs every draw by the likelihood itself, and draws the lower levels (docs/method.md).
functions {
  #include fast/growth_functions.stan
}
data {
  #include fast/hyper_data.stan

  // The polynomial's variables, which are standardised: rho, persistence and any angles stretched, gamma,
  // and log(hypot(spread, floor)).
  vector<lower=0>[n_free] variable_floor;
  vector[n_free] variable_centre, variable_scale;

  // A concave quadratic, which holds everywhere.
  vector[n_free] gradient;
  matrix[n_free, n_free] curvature;

  // The higher terms, in variables that level off far from the centre. Each term is the product of three
  // entries of [1, x, x^2, ..., x^degree].
  int<lower=1> degree, n_terms;
  array[3, n_terms] int<lower=1, upper=1 + degree * n_free> factor;
  vector[n_terms] coefficient;
}
parameters {
  vector[n_free] z_hyper;
}
transformed parameters {
  #include fast/hyper_values.stan
}
model {
  vector[n_free] x = append_row([rho, persistence]', working[3:])[free];
  for (i in 1:n_free) {
    if (share_pad[i, 1] > 0) x[i] = stretched(x[i], share_pad[i]);
    else if (variable_floor[i] > 0) x[i] = log(hypot(x[i], variable_floor[i]));
  }
  x = (x - variable_centre) ./ variable_scale;
  target += dot_product(gradient, x) - 0.5 * quad_form(curvature, x);

  vector[n_free] held = x ./ sqrt(4 + square(x) / 4);
  vector[1 + degree * n_free] powers;
  powers[1] = 1;
  powers[2:(n_free + 1)] = held;
  for (i in (n_free + 2):rows(powers)) powers[i] = powers[i - n_free] * held[(i - 2) % n_free + 1];
  target += dot_product(coefficient, powers[factor[1]] .* powers[factor[2]] .* powers[factor[3]]);
}
