/**
 * Noncentre x ~ normal(mean, sd) on the data as well as the prior.
 *
 * The data put x about `gap` above the mean, with the given precision. Returns w = (x - mean) / sd,
 * shifted and scaled so that z is near standard normal in the posterior. Gap and precision change the
 * sampler's coordinates, never the posterior; at zero precision w = z, the textbook noncentring.
 */
vector pooled_jacobian(vector z, real sd, vector gap, vector precision) {
  vector[rows(z)] scale = inv_sqrt(1 + square(sd) * precision);
  jacobian += sum(log(scale));
  return (sd * precision .* gap .* scale + z) .* scale;
}

/**
 * Means at the two upper levels, top ~ prior and cell ~ normal(top, tau), with their log density added.
 *
 * Each cell's events put its mean near `estimate`, with the given precision. Without offsets, each cell
 * is a top mean itself. `outline` is the prior's rough centre and spread. Returns [top, cell] means.
 */
vector means_jacobian(vector z_top, vector z_offset, real tau, vector estimate, vector precision,
                      data vector prior, data vector outline) {
  int n_cells = rows(estimate);
  vector[rows(z_top)] top;
  vector[n_cells] cell;
  if (rows(z_offset) == 0) {
    top = outline[1] + outline[2] * pooled_jacobian(z_top, outline[2], estimate - outline[1], precision);
    cell = top;
  } else {
    vector[n_cells] weight = precision ./ (1 + square(tau) * precision);
    real gap = dot_product(weight, estimate - outline[1]) / sum(weight);
    top = outline[1] + outline[2] * pooled_jacobian(z_top, outline[2], [gap]', [sum(weight)]');
    vector[n_cells] offset_ = pooled_jacobian(z_offset, tau, estimate - top[1], precision);
    jacobian += -0.5 * dot_self(offset_);
    cell = top[1] + tau * offset_;
  }
  for (i in 1:rows(top)) jacobian += prior_lpdf(top[i] | prior);
  return append_row(top, cell);
}
