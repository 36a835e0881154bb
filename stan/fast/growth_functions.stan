// The functions that the laws' accelerators call.
#include functions/priors.stan
#include functions/noise.stan
#include functions/noncentring.stan

/**
 * Constrained values from standardised coordinates; the Jacobian is up to a constant.
 *
 * Each coordinate u is centred given those before it, then mapped to its range by `support`:
 *   1  the real line:  u
 *   2  above an edge:  edge + span * sinh(d), linear near the edge and logarithmic far from it
 *   3  an interval:    edge + span * tanh(d)
 * where d = hinge * log(1 + exp(u / hinge)) is u itself, but for bending away from the edge.
 * That keeps a spread that may be zero easy to sample; on the log scale it would have a steep wall.
 */
vector constrained_jacobian(vector z, array[] int support, data vector edge, data vector span,
                            data vector hinge, data vector centre, data vector scale, data matrix slope) {
  int n = rows(z);
  vector[n] d;
  vector[n] value;
  real derivative = 1;
  for (i in 1:n) {
    real u = centre[i] + scale[i] * z[i];
    for (j in 1:(i - 1)) u += slope[i, j] * d[j];
    if (support[i] == 1 || u > 30 * hinge[i]) {
      d[i] = u;
    } else {
      real odds = exp(u / hinge[i]);
      d[i] = hinge[i] * log1p(odds);
      derivative *= odds / (1 + odds);
    }
    if (support[i] == 1) {
      value[i] = u;
    } else {
      // One exponential gives sinh, cosh and tanh, and keeps their digits near the edge.
      real excess = expm1(d[i]);
      real twice_sinh = excess + excess / (1 + excess);
      real twice_cosh = 2 + 2 * excess - twice_sinh;
      if (support[i] == 2) {
        value[i] = edge[i] + span[i] / 2 * twice_sinh;
        derivative *= twice_cosh;
      } else {
        value[i] = edge[i] + span[i] * twice_sinh / twice_cosh;
        derivative /= square(twice_cosh);
      }
    }
  }
  jacobian += log(derivative);
  return value;
}

/** A share in [0, 1] on a logit scale that is padded at both ends, on which the likelihood is smooth. */
real stretched(real share, data vector pad) {
  return log((share + pad[1]) / (1 + pad[2] - share));
}
