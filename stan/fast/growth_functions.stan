// The functions that the laws' accelerators call.
#include functions/priors.stan
#include functions/noise.stan
#include functions/noncentring.stan

/**
 * Constrained values from standardised coordinates.
 *
 * Each coordinate u is centred given those before it, then mapped to its range by `support`:
 *   1  the real line:  u
 *   2  above an edge:  edge + span * sinh|u|, linear near the edge and logarithmic far from it
 *   3  an interval:    edge + span * tanh|u|
 * Reflecting at the edge keeps a spread that may be zero as easy to sample as any other value;
 * on the log scale it would have a long tail and a steep wall.
 */
vector constrained_jacobian(vector z, array[] int support, data vector edge, data vector span,
                            data vector centre, data vector scale, data matrix slope) {
  int n = rows(z);
  vector[n] reflected;
  vector[n] value;
  for (i in 1:n) {
    real u = centre[i] + scale[i] * z[i];
    for (j in 1:(i - 1)) if (slope[i, j] != 0) u += slope[i, j] * reflected[j];
    reflected[i] = support[i] == 1 ? u : abs(u);
    if (support[i] == 1) {
      value[i] = u;
    } else if (support[i] == 2) {
      value[i] = edge[i] + span[i] * sinh(reflected[i]);
      jacobian += log(cosh(u));
    } else {
      value[i] = edge[i] + span[i] * tanh(reflected[i]);
      jacobian += -2 * log(cosh(u));
    }
  }
  return value;
}

/** A share in [0, 1] on a logit scale that is padded at both ends, on which the likelihood is smooth. */
real stretched(real share, data vector pad) {
  return log((share + pad[1]) / (1 + pad[2] - share));
}
