// rho, persistence, gamma, mu_sigma, sigma_sigma, sigma_a0, sigma_k, tau_a0, tau_k
vector[9] hyper = rep_vector(0, 9);
hyper[free] = hyperparameters_jacobian(z_hyper, support, hyper_edge, hyper_span, hyper_centre,
                                       hyper_scale, hyper_slope);
// The first two arrive as shares of what the drift's limit leaves them.
hyper[2] *= drift_limit;
hyper[1] *= (drift_limit - hyper[2]) / (1 - hyper[2]);
jacobian += log((drift_limit - hyper[2]) / (1 - hyper[2]));

// The top means (pop_a0, pop_k), then the cells' (mu_a0, mu_k).
vector[n_top + n_cells] means_a0 = means_jacobian(
  z_top_a0, z_cell_a0, hyper[8], cell_a0_estimate * append_row(1, hyper),
  cell_a0_count ./ (square(hyper[6]) + cell_a0_variance), top_a0_prior, top_a0_outline);
vector[n_top + n_cells] means_k = means_jacobian(
  z_top_k, z_cell_k, hyper[9], cell_k_estimate * append_row(1, hyper) + cell_k_shear .* tail(means_a0, n_cells),
  cell_k_count ./ (square(hyper[7]) + cell_k_variance), top_k_prior, top_k_outline);
