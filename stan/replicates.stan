// The second stage: one quantity, estimated apart in each condition of each replicate (a "unit").
//
//   estimate = condition's mean + day + residual + the estimate's own error
//
// A positive quantity is given as its log, so that the spreads are CVs.
// cellgrow.analysis.replicates computes this posterior exactly, and is tested against this program.
data {
  int<lower=1> n_units;
  int<lower=1> n_conditions;
  int<lower=0> n_days;                   // 0 if no replicate holds two conditions: the residual is then all
  array[n_units] int<lower=1, upper=n_conditions> condition;
  matrix[n_units, n_days] on_day;        // 1 where the unit belongs to the replicate, else 0
  vector[n_units] estimate;
  vector<lower=0>[n_units] error;        // the estimate's standard error
  vector<lower=0>[2] day_prior;          // the shape and rate of a gamma distribution
  vector<lower=0>[2] residual_prior;
}
parameters {
  vector[n_conditions] mu;               // flat prior
  real<lower=0> sd_day;                  // of what a replicate does to all its conditions alike
  real<lower=0> sd_residual;             // of what it does to each alone
}
model {
  sd_day ~ gamma(day_prior[1], day_prior[2]);
  sd_residual ~ gamma(residual_prior[1], residual_prior[2]);

  // The days' and the residual effects are normal, so they are integrated out into the covariance.
  matrix[n_units, n_units] covariance = diag_matrix(square(error) + square(sd_residual));
  if (n_days > 0) {
    covariance += square(sd_day) * tcrossprod(on_day);
  }
  estimate ~ multi_normal(mu[condition], covariance);
}
