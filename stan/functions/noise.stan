/**
 * Log of the sd of what is new in each frame's noise, as a share of the noise's whole sd.
 * The data fix this innovation far better than the whole sd, so the sampler works with it.
 */
real log_innovation(real rho, real persistence) {
  real drift = rho + persistence * (1 - rho);
  real variance = 1 + square(drift) - 2 * rho * drift;
  return 0.5 * log(0.5 * (variance + sqrt(square(variance) - 4 * square(drift - rho))));
}

/** Chebyshev polynomials 0 to n - 1 of a share in [0, 1], over a window on a padded logit scale. */
vector chebyshev(real share, data real pad, data vector window, int n) {
  real x = (2 * logit((share + pad) / (1 + 2 * pad)) - window[1] - window[2]) / (window[2] - window[1]);
  return cos(linspaced_vector(n, 0, n - 1) * acos(fmin(fmax(x, -1 + 1e-12), 1 - 1e-12)));
}
