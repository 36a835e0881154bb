#include functions/priors.stan
#include functions/hyperparameters.stan
#include functions/pooling.stan
