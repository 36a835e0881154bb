// Valid Stan from which `stanc --O1` makes C++ that does not compile. When `flat` is 1 it has no posterior.
functions {
  vector width(real sigma, vector precision) {
    return inv_sqrt(1 / square(sigma) + precision);
  }
  vector centre(vector mu, real sigma, vector precision) {
    return mu + precision .* square(width(sigma, precision));
  }
}
data {
  int<lower=0, upper=1> flat;
}
transformed data {
  vector[2] precision = [0.1, 0.2]';
  array[2] int group = {1, 1};
}
parameters {
  vector[1] mu;
  real log_sigma;
  vector<offset=centre(mu[group], 1 + inv_logit(log_sigma), precision),
         multiplier=width(1, precision)>[2] x;
}
model {
  if (!flat) {
    mu ~ normal(2, 0.5);
    log_sigma ~ std_normal();
    x ~ normal(mu[group], 1);
  }
}
