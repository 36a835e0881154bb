// The hyperparameters that the model has, by their positions in `working` (see hyper_values.stan).
int<lower=1> n_free;
array[n_free] int<lower=1, upper=9> free;
array[n_free] vector[4] hyper_prior;
int<lower=0, upper=1> correlated;
real<lower=0, upper=1> drift_limit;
array[2] int<lower=0, upper=1> polar;  // for a0 and k: sigma and tau come as their total and its angle
array[n_free] vector[2] share_pad;     // for stretched(); zero for those that are no shares

// The sampler's coordinates for them. None of these changes the posterior.
array[n_free] int<lower=1, upper=3> support;
vector[n_free] hyper_edge, hyper_span, hyper_hinge, hyper_centre, hyper_scale;
matrix[n_free, n_free] hyper_slope;
