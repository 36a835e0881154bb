// The functions that growth_model.stan calls.
#include functions/priors.stan
#include functions/noise.stan
#include functions/noncentring.stan
