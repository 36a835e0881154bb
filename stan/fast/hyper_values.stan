// The hyperparameters of growth_model.stan, with their priors. One that the model lacks is zero.
// `working` has them in the order of cellgrow.models.parameters, with rho and persistence as shares of
// their ranges, and mu_sigma as its innovation.
vector[9] working = rep_vector(0, 9);
working[free] = constrained_jacobian(z_hyper, support, hyper_edge, hyper_span, hyper_hinge, hyper_centre,
                                     hyper_scale, hyper_slope);
real rho = drift_limit * working[1];
real persistence = 0;
if (correlated) {
  real lowest = 0.2 * (1 - working[1]) ^ 4;
  real room = (drift_limit - rho) / (1 - rho) - lowest;
  persistence = lowest + room * working[2];
  jacobian += log(room);
}
real gamma = working[3];
real innovation = innovation_share(rho, persistence);
real mu_sigma = working[4] / innovation;
jacobian += -log(innovation);
real sigma_sigma = working[5];
real sigma_a0 = polar[1] ? working[6] * cos(pi() / 2 * working[8]) : working[6];
real sigma_k = polar[2] ? working[7] * cos(pi() / 2 * working[9]) : working[7];
real tau_a0 = polar[1] ? working[6] * sin(pi() / 2 * working[8]) : working[8];
real tau_k = polar[2] ? working[7] * sin(pi() / 2 * working[9]) : working[9];
for (i in 1:2) if (polar[i]) jacobian += log(working[5 + i]);
{
  vector[9] hyper = [rho, persistence, gamma, mu_sigma, sigma_sigma, sigma_a0, sigma_k, tau_a0, tau_k]';
  for (i in 1:n_free) jacobian += prior_lpdf(hyper[free[i]] | hyper_prior[i]);
}
