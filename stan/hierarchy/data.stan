// The model. A hyperparameter that it lacks is left out of `free`, and is zero.
int<lower=1> n_cells;
int<lower=1> n_top;                       // 1 for a population; else each cell has its own prior
int<lower=0> n_offsets;                   // n_cells if cells vary about the population, else 0
int<lower=1> n_free;
array[n_free] int<lower=1, upper=9> free; // positions in `hyper`
array[n_free] vector[4] hyper_prior;
real<lower=0, upper=1> drift_limit;       // the most that rho + persistence * (1 - rho) may be
vector[4] top_a0_prior;
vector[4] top_k_prior;

// The sampler's coordinates. None of these changes the posterior.
array[n_free] int<lower=1, upper=3> support;
vector[n_free] hyper_edge;
vector[n_free] hyper_span;
vector[n_free] hyper_centre;
vector[n_free] hyper_scale;
matrix[n_free, n_free] hyper_slope;
vector[2] top_a0_outline;
vector[2] top_k_outline;
matrix[n_cells, 10] cell_a0_estimate;     // where a cell's events put its mean: linear in [1, hyper]
matrix[n_cells, 10] cell_k_estimate;
vector[n_cells] cell_k_shear;             // how that estimate of mu_k moves with mu_a0
vector[n_cells] cell_a0_count;            // events behind the estimate
vector[n_cells] cell_k_count;
vector[n_cells] cell_a0_variance;         // measurement variance of one such event
vector[n_cells] cell_k_variance;
