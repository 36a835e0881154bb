// Eggs in replicates as one model, with every egg in it: what the two stages stand in for.
data {
  int n_eggs;
  int n_units;
  int n_conditions;
  int n_days;
  vector[n_eggs] area;
  array[n_eggs] int unit;
  array[n_units] int condition;
  array[n_units] int day;
  vector<lower=0>[2] day_prior;          // the shape and rate of a gamma distribution
  vector<lower=0>[2] residual_prior;
}
parameters {
  vector[n_conditions] mu;
  real<lower=0> sd_day;
  real<lower=0> sd_residual;
  vector[n_days] z_day;
  vector[n_units] z_residual;
  vector[n_units] log_sigma;
}
model {
  sd_day ~ gamma(day_prior[1], day_prior[2]);
  sd_residual ~ gamma(residual_prior[1], residual_prior[2]);
  z_day ~ std_normal();
  z_residual ~ std_normal();
  vector[n_units] unit_mean = exp(mu[condition] + sd_day * z_day[day] + sd_residual * z_residual);
  area ~ normal(unit_mean[unit], exp(log_sigma)[unit]);
}
