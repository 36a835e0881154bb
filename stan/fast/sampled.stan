// An accelerator of growth_model.stan, which takes its place in a law's program: NUTS samples every
// parameter, but an event's rows are compressed to a few numbers (docs/method.md).
data {
  #include fast/hyper_data.stan

  int<lower=1> n_cells;
  int<lower=0, upper=1> population;
  vector[4] mean_a0_prior, mean_k_prior;
  vector[2] mean_a0_normal, mean_k_normal;
  // Coordinates for the cells, as in growth_model.stan; but here the guesses are linear in [1, working].
  matrix[n_cells, 10] mu_a0_guess, mu_k_guess;
  vector[n_cells] mu_k_per_a0, a0_count, k_count, a0_variance, k_variance;

  int<lower=1> n_events;
  array[n_events] int<lower=1, upper=n_cells> cell;
  vector[n_events] born;                      // 1 if the first frame is a birth, else 0
  vector[n_events] cut_a0_mean;               // the prior of a0 where it is no birth size, else 0
  vector[n_events] cut_a0_sd;
  int<lower=0> n_scales;                      // n_events, or 0 if all share one sigma
  int<lower=0, upper=1> lognormal_scales;

  // An event's weighted squared residuals are a quadratic form in [the law's departure from a
  // reference curve at a few nodes, -1]. Its upper triangle is tabulated over rho and persistence.
  vector[n_events] n_frames;
  int<lower=2> n_nodes;
  array[n_nodes] vector[n_events] node_age;
  array[n_nodes] vector[n_events] node_size;
  array[2] int<lower=1> n_terms;
  array[2] vector[2] noise_pad, window;
  int<lower=1> n_weights;
  matrix[n_weights, n_terms[1] * n_terms[2]] mixing;
  array[((n_nodes + 1) * (n_nodes + 2)) %/% 2] matrix[n_events, n_weights] form;
  vector[n_weights] log_determinant;

  // The same form for the law linearised at a reference, in [a0, k, gamma]: coordinates only.
  vector[n_events] reference_a0;
  vector[n_events] reference_k;
  real reference_gamma;
  array[3] matrix[n_events, n_weights] curvature;  // a0-a0, a0-k, k-k
  array[2] matrix[n_events, n_weights] gradient;
  int<lower=0, upper=2> n_shaped;
  array[n_shaped] matrix[n_events, n_weights] per_gamma; // the gradient's change with gamma
  vector[n_scales] log_scale_estimate;
  vector[n_scales] log_scale_precision;
}
parameters {
  vector[n_free] z_hyper;
  vector[population] z_pop_a0, z_pop_k;
  vector[n_cells] z_mu_a0, z_mu_k;
  vector[n_events] z_a0;
  vector[n_events] z_k;
  vector[n_scales] z_sigma;
}
transformed parameters {
  #include fast/hyper_values.stan
  vector[population] pop_a0, pop_k;
  vector[n_cells] mu_a0, mu_k;
  (pop_a0, mu_a0) = noncentred_means_jacobian(z_pop_a0, z_mu_a0, [tau_a0]', mu_a0_guess * append_row(1, working),
                                              a0_count ./ (square(sigma_a0) + a0_variance), mean_a0_normal);
  (pop_k, mu_k) = noncentred_means_jacobian(z_pop_k, z_mu_k, [tau_k]',
                                            mu_k_guess * append_row(1, working) + mu_k_per_a0 .* mu_a0,
                                            k_count ./ (square(sigma_k) + k_variance), mean_k_normal);
}
model {
  if (population) {
    pop_a0 ~ prior(mean_a0_prior);
    pop_k ~ prior(mean_k_prior);
    mu_a0 ~ normal(pop_a0[1], tau_a0);
    mu_k ~ normal(pop_k[1], tau_k);
  } else {
    mu_a0 ~ prior(mean_a0_prior);
    mu_k ~ prior(mean_k_prior);
  }

  // stanc keeps a vector as struct-of-arrays, which is twice as fast, only if it descends from one that is.
  // Adding these zeros gives that descent to the vectors that come from scalars and from the upper levels.
  vector[n_events] zero = 0 * z_k;

  // Noise scales: log_scale is the log of sigma's innovation.
  real log_share = log(innovation);
  real typical = lognormal_scales ? mu_sigma : hypot(mu_sigma, sigma_sigma);
  real spread = lognormal_scales ? sigma_sigma : sigma_sigma / typical;
  vector[n_events] log_scale = zero + (log(typical) + log_share);
  if (n_scales > 0) {
    vector[n_events] shrink = inv(sqrt(1 + (zero + square(spread)) .* log_scale_precision));
    vector[n_events] w = (spread * log_scale_precision .* (log_scale_estimate - log_scale) .* shrink + z_sigma)
                         .* shrink;
    log_scale = log_scale + spread * w;
    target += sum(log(shrink));
    if (lognormal_scales) {
      target += -0.5 * dot_self(w);
    } else {
      target += -0.5 * dot_self(exp(log_scale - log_share) - mu_sigma) / square(sigma_sigma) + sum(log_scale)
                - n_events * (log_share + log(typical) + log(Phi(mu_sigma / sigma_sigma)));
    }
  }
  vector[n_events] precision = exp(-2 * log_scale);
  array[2] vector[max(n_terms)] chebyshev;
  for (i in 1:2) {
    real x = (2 * stretched(working[i], noise_pad[i]) - sum(window[i])) / (window[i, 2] - window[i, 1]);
    chebyshev[i] = cos(linspaced_vector(max(n_terms), 0, max(n_terms) - 1) * acos(fmin(fmax(x, -1 + 1e-12), 1 - 1e-12)));
  }
  vector[n_weights] mixed = mixing * to_vector(chebyshev[2, 1:n_terms[2]] * chebyshev[1, 1:n_terms[1]]');
  vector[n_weights] weights = zero[rep_array(1, n_weights)] + mixed;

  // Events: noncentred_jacobian() in two dimensions. L L' is the posterior precision of (w_a0, w_k).
  vector[n_cells] cell_a0 = zero[1:n_cells] + mu_a0;
  vector[n_cells] cell_k = zero[1:n_cells] + mu_k;
  vector[n_events] mean_a0 = born .* cell_a0[cell] + cut_a0_mean;
  vector[n_events] mean_k = cell_k[cell];
  vector[n_events] sd_a0 = born .* (zero + sigma_a0) + cut_a0_sd;
  vector[n_events] h_aa = curvature[1] * weights;
  vector[n_events] h_ak = curvature[2] * weights;
  vector[n_events] h_kk = curvature[3] * weights;
  vector[n_events] gap_a0 = reference_a0 - mean_a0;
  vector[n_events] gap_k = reference_k - mean_k;
  vector[n_events] slope_a0 = gradient[1] * weights + h_aa .* gap_a0 + h_ak .* gap_k;
  vector[n_events] slope_k = gradient[2] * weights + h_ak .* gap_a0 + h_kk .* gap_k;
  if (n_shaped > 0) {
    slope_a0 = slope_a0 + per_gamma[1] * ((gamma - reference_gamma) * weights);
    slope_k = slope_k + per_gamma[2] * ((gamma - reference_gamma) * weights);
  }
  vector[n_events] gain_a0 = precision .* sd_a0;
  vector[n_events] gain_k = precision * sigma_k;
  vector[n_events] l_11 = sqrt(1 + h_aa .* gain_a0 .* sd_a0);
  vector[n_events] l_21 = h_ak .* gain_a0 * sigma_k ./ l_11;
  vector[n_events] l_22 = sqrt(1 + h_kk .* gain_k * sigma_k - square(l_21));
  vector[n_events] shift_a0 = slope_a0 .* gain_a0 ./ l_11;
  vector[n_events] w_k = ((slope_k .* gain_k - l_21 .* shift_a0) ./ l_22 + z_k) ./ l_22;
  vector[n_events] w_a0 = (shift_a0 + z_a0 - l_21 .* w_k) ./ l_11;
  vector[n_events] a0 = mean_a0 + sd_a0 .* w_a0;
  vector[n_events] k = mean_k + sigma_k * w_k;
  target += -0.5 * (dot_self(w_a0) + dot_self(w_k)) - sum(log(l_11 .* l_22));

  // Measurements.
  array[n_nodes] vector[n_events] departure;
  for (i in 1:n_nodes) departure[i] = growth_law(a0, k, gamma, node_age[i]) - node_size[i];
  vector[n_events] squares = form[size(form)] * weights;
  int entry = 0;
  for (i in 1:n_nodes) {
    vector[n_events] row_sum = form[entry + n_nodes - i + 2] * weights;
    for (j in i:n_nodes) row_sum = row_sum + (form[entry + j - i + 1] * weights) .* departure[j];
    squares = squares + row_sum .* departure[i];
    entry += n_nodes - i + 2;
  }
  target += -0.5 * (dot_product(squares, precision) + dot_product(log_determinant, weights))
            - dot_product(n_frames, log_scale);
}
