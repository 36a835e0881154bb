/**
 * Noise is a drift that decays, plus a white part. Two frames `lag` intervals apart correlate by
 * rho * drift^(lag - 1), where drift = rho + persistence * (1 - rho).
 *
 * The Kalman filter (Kalman 1960) forecasts each frame's noise from the earlier frames of its event.
 *
 * @param residual size less the law's curve
 * @param age frame intervals since the event's first frame, so 0 starts an event
 * @return each forecast, and the sd of its error as a share of the noise's sd
 */
tuple(vector, vector) forecast_noise(vector residual, data vector age, real rho, real persistence) {
  real drift = rho + persistence * (1 - rho);
  real decay = log(drift);
  real slow = rho / drift;  // the drift's share of the variance
  real white = 1 - slow;
  vector[rows(age)] forecast, error_variance;
  real level, variance;     // what is known of the drift
  for (j in 1:rows(age)) {
    if (age[j] == 0) {
      level = 0;
      variance = slow;
    } else {
      real kept = exp(decay * (age[j] - age[j - 1]));
      level *= kept;
      variance = slow + square(kept) * (variance - slow);
    }
    forecast[j] = level;
    error_variance[j] = variance + white;
    real gain = variance / error_variance[j];
    level += gain * (residual[j] - level);
    variance = gain * white;
  }
  return (forecast, sqrt(error_variance));
}

/** That share for a forecast one interval ahead, after many frames. It is 1 for independent noise. */
real innovation_share(real rho, real persistence) {
  real drift = rho + persistence * (1 - rho);
  real variance = 1 + square(drift) - 2 * rho * drift;
  return sqrt(0.5 * (variance + sqrt(square(variance) - 4 * square(drift - rho))));
}
