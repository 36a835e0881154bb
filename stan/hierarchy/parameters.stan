vector[n_free] z_hyper;
vector[n_top] z_top_a0;
vector[n_top] z_top_k;
vector[n_offsets] z_cell_a0;
vector[n_offsets] z_cell_k;
