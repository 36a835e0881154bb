// The published model as one would write it by hand, on the raw rows: centred, or in the textbook noncentred form.
data {
  int<lower=0, upper=1> exponential;
  int<lower=0, upper=1> noncentred;
  int n_rows, n_events, n_cells;
  array[n_rows] int event;
  array[n_events] int cell;
  vector[n_rows] age, area;
}
parameters {
  vector<lower=0>[n_cells] mu_a0;
  vector<offset=0.0116, multiplier=0.0032>[n_cells] mu_k;
  real<lower=0> sigma_a0, sigma_k, mu_sigma, sigma_sigma;
  vector[n_events] raw_a0, raw_k;
  vector<lower=0>[n_events] sigma;
}
transformed parameters {
  vector[n_events] a0 = noncentred ? mu_a0[cell] + sigma_a0 * raw_a0 : raw_a0;
  vector[n_events] k = noncentred ? mu_k[cell] + sigma_k * raw_k : 0.01 * raw_k;
}
model {
  mu_a0 ~ lognormal(0.15, 0.15);
  mu_k ~ normal(0.0116, 0.0032);
  sigma_a0 ~ exponential(20);
  sigma_k ~ exponential(1000);
  mu_sigma ~ exponential(100);
  sigma_sigma ~ exponential(500);
  sigma ~ normal(mu_sigma, sigma_sigma) T[0, ];
  if (noncentred) {
    raw_a0 ~ std_normal();
    raw_k ~ std_normal();
  } else {
    a0 ~ normal(mu_a0[cell], sigma_a0);
    k ~ normal(mu_k[cell], sigma_k);
  }
  if (exponential) area ~ normal(a0[event] .* exp(k[event] .* age), sigma[event]);
  else area ~ normal(a0[event] + k[event] .* age, sigma[event]);
}
