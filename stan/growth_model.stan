// The hierarchical growth model, for the growth_law() of the program that includes this file:
//   measurement -> growth event (one cell cycle) -> cell (one lineage) -> population.
// Read the model block first. docs/stan.md shows how to run it and how to change it.
// A parameter that the model lacks is a vector of length 0.
data {
  int<lower=1> n_rows, n_events, n_cells;
  vector[n_rows] size;
  vector<lower=0>[n_rows] age;                       // time since the event's first frame
  array[n_rows] int<lower=1, upper=n_events> event;  // rows are sorted by event, then age
  array[n_events] int<lower=1, upper=n_cells> cell;
  int<lower=0, upper=n_events> n_born;
  array[n_born] int born;                            // the events whose first frame is a birth
  array[n_events - n_born] int cut;                  // the others
  real<lower=0> frame_interval;
  vector<lower=0>[n_events] rounding;                // squared error hidden by rounding; matters for perfect lines

  // The published model has 0, 0 and 1 here; the default model 1, 1 and 2.
  int<lower=0, upper=1> population;                  // cells vary about a population
  int<lower=0, upper=1> correlated;                  // noise is correlated in time
  int<lower=0, upper=2> noise_scale;                 // events' sigma: 0 shared, 1 normal, 2 lognormal
  int<lower=0, upper=1> shaped;                      // the law uses gamma
  real<lower=0, upper=1> drift_limit;                // slower drift would pass for a0 and k

  // Priors, as functions/priors.stan spells them. The first two are for the highest means that there are.
  vector[4] mean_a0_prior, mean_k_prior, cut_a0_prior, tau_a0_prior, tau_k_prior, sigma_a0_prior, sigma_k_prior,
            mu_sigma_prior, sigma_sigma_prior, rho_prior, persistence_prior, gamma_prior;

  // Least-squares guesses, for noncentring. They change the sampler's speed, never the posterior.
  vector[n_events] a0_guess, k_guess, log_noise_guess;
  vector[n_events] a0_information, k_information;    // precisions at unit noise; a0's is given k
  vector[n_events] a0_per_k, log_noise_precision;
  vector[n_cells] mu_a0_guess, mu_k_guess;
  vector[n_cells] a0_count, k_count;                 // events behind those guesses
  vector[n_cells] a0_variance, k_variance;           // measurement variance of one such event
  vector[2] mean_a0_normal, mean_k_normal;           // the centre and spread of those priors
}
transformed data {
  vector[n_rows] frames = age / frame_interval;
  array[n_events] int a0_source = cell;              // whose prior a0 has: a cell's, or after those cut_a0's
  for (i in cut) a0_source[i] = n_cells + 1;
}
parameters {
  real<lower=0> sigma_a0, sigma_k;                   // sd between a cell's events
  vector<lower=0>[population] tau_a0, tau_k;         // sd between cells
  real<lower=0> mu_innovation;                       // mu_sigma, less what the frame before foretells
  vector<lower=0>[noise_scale > 0] sigma_sigma;      // how events differ in noise
  vector<lower=0, upper=drift_limit>[correlated] rho;  // correlation of neighbouring frames
  // 0 is AR(1) noise. The lower bound keeps a weak drift from being another name for white noise.
  vector<lower=0.2 * (1 - rho / drift_limit) .^ 4, upper=(drift_limit - rho) ./ (1 - rho)>[correlated] persistence;
  vector[shaped] gamma;                              // 0 is linear growth, 1 exponential

  // Every level is noncentred: these become the parameters below.
  vector[population] z_pop_a0, z_pop_k;
  vector[n_cells] z_mu_a0, z_mu_k;
  vector[n_events] z_a0, z_k;
  vector[noise_scale > 0 ? n_events : 0] z_sigma;
}
transformed parameters {
  // The data fix the innovations far better than sigma itself, which would make a ridge with rho.
  real innovation = innovation_share(sum(rho), sum(persistence));
  real mu_sigma = mu_innovation / innovation;        // the typical sigma
  jacobian += -log(innovation);

  vector[population] pop_a0, pop_k;                  // the population's means
  vector[n_cells] mu_a0, mu_k;                       // each cell's means
  (pop_a0, mu_a0) = noncentred_means_jacobian(z_pop_a0, z_mu_a0, tau_a0, mu_a0_guess,
                                              a0_count ./ (square(sigma_a0) + a0_variance), mean_a0_normal);
  (pop_k, mu_k) = noncentred_means_jacobian(z_pop_k, z_mu_k, tau_k, mu_k_guess,
                                            k_count ./ (square(sigma_k) + k_variance), mean_k_normal);

  // Each event's noise, its rate, and its first size given that rate.
  vector[n_events] sigma = noncentred_scales_jacobian(z_sigma, mu_sigma, sum(sigma_sigma), noise_scale,
                                                      log_noise_guess - log(innovation), log_noise_precision);
  vector[n_events] k = noncentred_jacobian(z_k, mu_k[cell], rep_vector(sigma_k, n_events),
                                           k_guess, k_information ./ square(innovation * sigma));
  vector[n_events] a0 = noncentred_jacobian(z_a0, append_row(mu_a0, cut_a0_prior[2])[a0_source],
                                            append_row(rep_vector(sigma_a0, n_cells), cut_a0_prior[3])[a0_source],
                                            a0_guess + a0_per_k .* (k - k_guess),
                                            a0_information ./ square(innovation * sigma));
}
model {
  // Population and cells.
  if (population) {
    pop_a0 ~ prior(mean_a0_prior);
    pop_k ~ prior(mean_k_prior);
    tau_a0 ~ prior(tau_a0_prior);
    tau_k ~ prior(tau_k_prior);
    mu_a0 ~ normal(pop_a0[1], tau_a0[1]);
    mu_k ~ normal(pop_k[1], tau_k[1]);
  } else {
    mu_a0 ~ prior(mean_a0_prior);
    mu_k ~ prior(mean_k_prior);
  }

  // Growth events.
  sigma_a0 ~ prior(sigma_a0_prior);
  sigma_k ~ prior(sigma_k_prior);
  a0[born] ~ normal(mu_a0[cell[born]], sigma_a0);
  a0[cut] ~ prior(cut_a0_prior);
  k ~ normal(mu_k[cell], sigma_k);
  gamma ~ prior(gamma_prior);

  // Noise.
  mu_sigma ~ prior(mu_sigma_prior);
  sigma_sigma ~ prior(sigma_sigma_prior);
  rho ~ prior(rho_prior);
  persistence ~ prior(persistence_prior);
  if (noise_scale == 1) sigma ~ normal(mu_sigma, sigma_sigma[1]) T[0, ];
  if (noise_scale == 2) sigma ~ lognormal(log(mu_sigma), sigma_sigma[1]);
  target += -0.5 * sum(rounding ./ square(innovation * sigma));

  // Measurements.
  if (correlated) {
    vector[n_rows] curve = growth_law(a0[event], k[event], sum(gamma), age);
    vector[n_rows] residual = size - curve;
    vector[n_rows] drift, share;
    (drift, share) = forecast_noise(residual, frames, rho[1], persistence[1]);
    size ~ normal(curve + drift, sigma[event] .* share);
  } else {
    vector[n_rows] curve = growth_law(by_row(a0, event), by_row(k, event), sum(gamma), age);
    size ~ normal(curve, by_row(sigma, event));
  }
}
