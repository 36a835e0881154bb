// Independent normals or, when `funnel` is 1, Neal's funnel.
functions {
  #include parts/spread.stan
}
data {
  int<lower=0> n;
  int<lower=0, upper=1> funnel;
  vector[n] centre;
  matrix[2, 3] table;
}
parameters {
  real v;
  vector[n] x;
}
model {
  v ~ normal(0, funnel ? 3 : 1);
  x ~ normal(centre, spread(v, funnel));
}
generated quantities {
  matrix[2, 3] echo = table;
}
