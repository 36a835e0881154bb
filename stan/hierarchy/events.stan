// The hierarchical growth model, for the growth_law() of the program that includes this file:
//   size ~ growth_law(a0[i], k[i], gamma, t) + sigma[i] * noise, correlated in time by rho and persistence
//   a0[i] ~ normal(mu_a0[cell], sigma_a0)      mu_a0 ~ normal(pop_a0, tau_a0)
//   k[i]  ~ normal(mu_k[cell], sigma_k)        mu_k  ~ normal(pop_k, tau_k)
//   sigma[i] ~ lognormal(log(mu_sigma), sigma_sigma), or normal(mu_sigma, sigma_sigma) T[0, ], or mu_sigma
// Every level is noncentred. docs/method.md derives the compressed likelihood.
data {
  #include hierarchy/data.stan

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
  real<lower=0> pad;
  array[2] vector[2] window;
  int<lower=1> n_weights;
  matrix[n_weights, n_terms[1] * n_terms[2]] mixing;
  array[((n_nodes + 1) * (n_nodes + 2)) %/% 2] matrix[n_events, n_weights] form;
  vector[n_weights] log_determinant;

  // The same form for the law's tangent at the reference, in [a0, k, gamma]: coordinates only.
  vector[n_events] reference_a0;
  vector[n_events] reference_k;
  real reference_gamma;
  array[3] matrix[n_events, n_weights] curvature;  // a0-a0, a0-k, k-k
  array[2] matrix[n_events, n_weights] gradient;
  int<lower=0, upper=2> n_tilts;
  array[n_tilts] matrix[n_events, n_weights] tilt; // the gradient's change with gamma
  vector[n_scales] log_scale_estimate;
  vector[n_scales] log_scale_precision;
}
parameters {
  #include hierarchy/parameters.stan
  vector[n_events] z_a0;
  vector[n_events] z_k;
  vector[n_scales] z_sigma;
}
transformed parameters {
  #include hierarchy/levels.stan
}
model {
  real rho = hyper[1];
  real persistence = hyper[2];
  real gamma = hyper[3];
  real mu_sigma = hyper[4];
  real sigma_sigma = hyper[5];
  real sigma_a0 = hyper[6];
  real sigma_k = hyper[7];
  for (i in 1:n_free) target += prior_lpdf(hyper[free[i]] | hyper_prior[i]);

  // stanc keeps a vector as struct-of-arrays, which is twice as fast, only if it descends from one that is.
  // Adding these zeros gives that descent to the vectors that come from scalars and from the upper levels.
  vector[n_events] zero = 0 * z_k;

  // Noise scales: log_scale is log(sigma) + innovation.
  real innovation = log_innovation(rho, persistence);
  real typical = lognormal_scales ? mu_sigma : hypot(mu_sigma, sigma_sigma);
  real spread = lognormal_scales ? sigma_sigma : sigma_sigma / typical;
  vector[n_events] log_scale = zero + (log(typical) + innovation);
  if (n_scales > 0) {
    vector[n_events] shrink = inv(sqrt(1 + (zero + square(spread)) .* log_scale_precision));
    vector[n_events] w = (spread * log_scale_precision .* (log_scale_estimate - log_scale) .* shrink + z_sigma)
                         .* shrink;
    log_scale = log_scale + spread * w;
    target += sum(log(shrink));
    if (lognormal_scales) {
      target += -0.5 * dot_self(w);
    } else {
      target += -0.5 * dot_self(exp(log_scale - innovation) - mu_sigma) / square(sigma_sigma) + sum(log_scale)
                - n_events * (innovation + log(typical) + log(Phi(mu_sigma / sigma_sigma)));
    }
  }
  vector[n_events] precision = exp(-2 * log_scale);
  real rho_share = rho * (1 - persistence) / (drift_limit - persistence);
  vector[n_weights] mixed = mixing * to_vector(chebyshev(persistence / drift_limit, pad, window[2], n_terms[2])
                                               * chebyshev(rho_share, pad, window[1], n_terms[1])');
  vector[n_weights] weights = zero[rep_array(1, n_weights)] + mixed;

  // Events: pooled_jacobian() in two dimensions. L L' is the posterior precision of (w_a0, w_k).
  vector[n_cells] mu_a0 = zero[1:n_cells] + tail(means_a0, n_cells);
  vector[n_cells] mu_k = zero[1:n_cells] + tail(means_k, n_cells);
  vector[n_events] mean_a0 = born .* mu_a0[cell] + cut_a0_mean;
  vector[n_events] mean_k = mu_k[cell];
  vector[n_events] sd_a0 = born .* (zero + sigma_a0) + cut_a0_sd;
  vector[n_events] h_aa = curvature[1] * weights;
  vector[n_events] h_ak = curvature[2] * weights;
  vector[n_events] h_kk = curvature[3] * weights;
  vector[n_events] gap_a0 = reference_a0 - mean_a0;
  vector[n_events] gap_k = reference_k - mean_k;
  vector[n_events] pull_a0 = gradient[1] * weights + h_aa .* gap_a0 + h_ak .* gap_k;
  vector[n_events] pull_k = gradient[2] * weights + h_ak .* gap_a0 + h_kk .* gap_k;
  if (n_tilts > 0) {
    pull_a0 = pull_a0 + tilt[1] * ((gamma - reference_gamma) * weights);
    pull_k = pull_k + tilt[2] * ((gamma - reference_gamma) * weights);
  }
  vector[n_events] gain_a0 = precision .* sd_a0;
  vector[n_events] gain_k = precision * sigma_k;
  vector[n_events] l_11 = sqrt(1 + h_aa .* gain_a0 .* sd_a0);
  vector[n_events] l_21 = h_ak .* gain_a0 * sigma_k ./ l_11;
  vector[n_events] l_22 = sqrt(1 + h_kk .* gain_k * sigma_k - square(l_21));
  vector[n_events] shift_a0 = pull_a0 .* gain_a0 ./ l_11;
  vector[n_events] w_k = ((pull_k .* gain_k - l_21 .* shift_a0) ./ l_22 + z_k) ./ l_22;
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
