/**
 * A prior passed as data: [family, first, second, third argument], so that a new one needs no compiling.
 * The families are numbered as in cellgrow.models.priors.
 */
real prior_lpdf(vector x, data vector prior) {
  real density;
  if (prior[1] == 1) density = normal_lpdf(x | prior[2], prior[3]);
  else if (prior[1] == 2) density = lognormal_lpdf(x | prior[2], prior[3]);
  else if (prior[1] == 3) density = exponential_lpdf(x | prior[2]);
  else if (prior[1] == 4) density = gamma_lpdf(x | prior[2], prior[3]);
  else if (prior[1] == 5) density = student_t_lpdf(x | prior[2], prior[3], prior[4]);
  else if (prior[1] == 6) density = cauchy_lpdf(x | prior[2], prior[3]);
  else density = beta_lpdf(x | prior[2], prior[3]);
  return density;
}

real prior_lpdf(real x, data vector prior) {
  return prior_lpdf([x]' | prior);
}
