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
  real spread_shape;
  real spread_rate;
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
  sd_day ~ gamma(spread_shape, spread_rate);
  sd_residual ~ gamma(spread_shape, spread_rate);
  z_day ~ std_normal();
  z_residual ~ std_normal();
  vector[n_units] unit_mean = exp(mu[condition] + sd_day * z_day[day] + sd_residual * z_residual);
  area ~ normal(unit_mean[unit], exp(log_sigma)[unit]);
}
