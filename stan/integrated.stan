// The growth model of hierarchy/events.stan, for any law, with each event's a0, k and sigma integrated out.
// What remains of a cell's log likelihood is a smooth function of its two means and the hyperparameters.
// It arrives as a polynomial, which cellgrow checks against quadrature on the draws (docs/method.md).
functions {
  #include hierarchy/functions.stan
}
data {
  #include hierarchy/data.stan

  // The polynomial's variables, which are standardised.
  int<lower=1> n_shared;
  array[n_shared] int<lower=1, upper=9> shared;  // positions in `hyper`
  vector<lower=0>[n_shared] shared_knee;         // if positive, the variable is log(hypot(value, knee))
  vector[n_shared] shared_centre;
  vector[n_shared] shared_scale;
  array[2] vector[n_cells] cell_centre;
  array[2] vector[n_cells] cell_scale;

  // How far from the centre it is trusted.
  real<lower=0> reach;
  vector[n_free] mirror;                         // the centre's image beyond the fold, in z_hyper

  // Monomials of the shared variables: the first is 1, each other an earlier one times a variable.
  int<lower=1> n_monomials;
  array[n_monomials] int parent;
  array[n_monomials] int factor;
  vector[n_monomials] shared_coefficients;       // terms without a cell's means, summed over cells

  // A sparse matrix: a row for each power mu_a0^i mu_k^j (0 < i + j <= degree) of each cell.
  int<lower=2> degree;
  int<lower=1> n_coefficients;
  vector[n_coefficients] coefficients;
  array[n_coefficients] int column;
  array[n_cells * ((degree * (degree + 3)) %/% 2) + 1] int row_start;
}
parameters {
  #include hierarchy/parameters.stan
}
transformed parameters {
  #include hierarchy/levels.stan
}
model {
  for (i in 1:n_free) target += prior_lpdf(hyper[free[i]] | hyper_prior[i]);

  vector[n_shared] x = hyper[shared];
  for (i in 1:n_shared) if (shared_knee[i] > 0) x[i] = log(hypot(x[i], shared_knee[i]));
  x = (x - shared_centre) ./ shared_scale;
  vector[n_cells] x_a0 = (tail(means_a0, n_cells) - cell_centre[1]) ./ cell_scale[1];
  vector[n_cells] x_k = (tail(means_k, n_cells) - cell_centre[2]) ./ cell_scale[2];

  // Far from where it was fitted a polynomial can rise again, so there it is walled off. A chain that meets
  // the wall diverges, which has the fit repeated about a better centre: it cannot cut the posterior unseen.
  real distance = 0;
  for (i in 1:n_free) if (free[i] <= 7) distance += square(fmin(abs(z_hyper[i]), abs(z_hyper[i] - mirror[i])));
  if (distance > square(reach) || max(abs(x_a0)) > 2 * reach || max(abs(x_k)) > 2 * reach) {
    target += negative_infinity();
  }

  vector[n_monomials] monomial;
  monomial[1] = 1;
  for (i in 2:n_monomials) monomial[i] = monomial[parent[i]] * x[factor[i]];
  target += dot_product(shared_coefficients, monomial);

  vector[size(row_start) - 1] weight = csr_matrix_times_vector(size(row_start) - 1, n_monomials, coefficients,
                                                               column, row_start, monomial);
  vector[n_cells] power_a0 = ones_vector(n_cells);
  int first = 1;
  for (i in 0:degree) {
    vector[n_cells] power = power_a0;
    for (j in 0:(degree - i)) {
      if (j > 0) power = power .* x_k;
      if (i + j > 0) {
        target += dot_product(segment(weight, first, n_cells), power);
        first += n_cells;
      }
    }
    power_a0 = power_a0 .* x_a0;
  }
}
