// The rate model (docs/rates.md):
//
//   d log(size) / dt = mean + profile(age) + covariates + trend(time) + lineage + cycle + u(t)
//   log(measured size) = log(size) + white error + slow error
//
// u is an Ornstein-Uhlenbeck process that runs on through each division into both daughters. Within a cycle a
// Kalman filter integrates it out, with the slow error and the birth size. Its value at each cycle's last frame
// is a parameter, as sisters share it. cellgrow's fast route integrates out the rest too, and is tested on this.
data {
  int<lower=2> n_frames;
  int<lower=1> n_cycles;
  int<lower=0> n_lineages;                              // 0 if there is no such level
  vector[n_frames] time;                                // since the cycle's first frame
  vector[n_frames] log_size;
  array[n_cycles] int<lower=1, upper=n_frames> first;   // each cycle's frames
  array[n_cycles] int<lower=1, upper=n_frames> last;
  array[n_cycles] int<lower=0, upper=n_cycles> mother;  // 0 if unknown
  vector<lower=0>[n_cycles] gap;                        // the time since her last frame
  array[n_cycles] int<lower=1> lineage;
  array[n_cycles] int birth_order;                      // mothers before their daughters

  // The log size that each coefficient of the mean, profile, covariates and trend has added by each frame.
  int<lower=1> n_coefficients;
  matrix[n_frames, n_coefficients] design;
  array[n_coefficients] int<lower=1, upper=3> coefficient_group;  // fixed; a step of the profile; of the trend
  real rough_rate;                                      // the first coefficient is the mean less this
  real<lower=0> rate_scale;

  // Truncated lognormal priors for the first ten parameters, in their order.
  vector[10] prior_centre;
  vector<lower=0>[10] prior_width;
  vector<lower=0>[10] least;
  vector<lower=0>[10] most;
}
parameters {
  real<lower=least[1], upper=most[1]> white_error;
  real<lower=least[2], upper=most[2]> slow_error;
  real<lower=least[3], upper=most[3]> error_memory;
  real<lower=least[4], upper=most[4]> fluctuation_sd;
  real<lower=least[5], upper=most[5]> memory;
  real<lower=least[6], upper=most[6]> cycle_sd;
  real<lower=least[7], upper=most[7]> inheritance_odds;  // (1 + r) / (1 - r), for the cycle effects' correlation r
  real<lower=least[8], upper=most[8]> lineage_sd;
  real<lower=least[9], upper=most[9]> profile_sd;
  real<lower=least[10], upper=most[10]> trend_sd;

  vector[n_coefficients] z_coefficient;
  vector[n_lineages] z_lineage;
  vector[n_cycles] z_cycle;
  vector[n_cycles] z_fluctuation;  // u at each cycle's last frame, standardised by the filter
}
transformed parameters {
  vector[n_coefficients] coefficient = to_vector([rate_scale, profile_sd, trend_sd][coefficient_group])
                                       .* z_coefficient;
}
model {
  [white_error, slow_error, error_memory, fluctuation_sd, memory, cycle_sd, inheritance_odds, lineage_sd,
   profile_sd, trend_sd] ~ lognormal(prior_centre, prior_width);
  z_coefficient ~ std_normal();
  z_lineage ~ std_normal();
  z_cycle ~ std_normal();
  z_fluctuation ~ std_normal();

  real correlation = (inheritance_odds - 1) / (inheritance_odds + 1);
  real u_variance = square(fluctuation_sd);
  real slow_variance = square(slow_error);
  vector[n_frames] shared_growth = rough_rate * time + design * coefficient;
  vector[n_cycles] cycle_effect;
  vector[n_cycles] last_u;

  for (c in birth_order) {
    // The state: the log size beyond the steady growth, u, and the slow error. The first frame fixes the first.
    vector[3] state = [log_size[first[c]], 0, 0]';
    matrix[3, 3] covariance = [[slow_variance + square(white_error), 0, -slow_variance],
                               [0, u_variance, 0],
                               [-slow_variance, 0, slow_variance]];
    cycle_effect[c] = cycle_sd * z_cycle[c];
    if (mother[c] > 0) {
      real inherited = exp(-gap[c] / memory);
      state[2] = inherited * last_u[mother[c]];
      covariance[2, 2] *= 1 - square(inherited);
      cycle_effect[c] = correlation * cycle_effect[mother[c]] + sqrt(1 - square(correlation)) * cycle_effect[c];
    }
    real own_rate = cycle_effect[c] + (n_lineages > 0 ? lineage_sd * z_lineage[lineage[c]] : 0);

    for (n in (first[c] + 1):last[c]) {
      // Predict, exactly for any interval (Gillespie 1996, Phys. Rev. E 54:2084).
      real lag = time[n] - time[n - 1];
      real lost = -expm1(-lag / memory);
      real error_kept = exp(-lag / error_memory);
      real added_xx = u_variance * square(memory) * (2 * (lag / memory - lost) - square(lost));
      real added_xu = u_variance * memory * square(lost);
      matrix[3, 3] transition = [[1, memory * lost, 0], [0, 1 - lost, 0], [0, 0, error_kept]];
      state = transition * state;
      covariance = transition * covariance * transition'
                   + [[added_xx, added_xu, 0],
                      [added_xu, u_variance * lost * (2 - lost), 0],
                      [0, 0, slow_variance * (1 - square(error_kept))]];

      // Measure, and update.
      vector[3] with_measurement = covariance[ : , 1] + covariance[ : , 3];
      real measurement_variance = with_measurement[1] + with_measurement[3] + square(white_error);
      real expected = shared_growth[n] + own_rate * time[n] + state[1] + state[3];
      log_size[n] ~ normal(expected, sqrt(measurement_variance));
      state += with_measurement * (log_size[n] - expected) / measurement_variance;
      covariance -= with_measurement * with_measurement' / measurement_variance;
    }
    last_u[c] = state[2] + sqrt(covariance[2, 2]) * z_fluctuation[c];
  }
}
