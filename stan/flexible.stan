// Growth from linear (gamma = 0) through exponential (1) to faster still: k is the relative rate at birth.
// The hierarchy, the noise and the priors are in growth_model.stan.
functions {
  #include functions/growth.stan

  /** Size at each age t since an event's first frame. */
  vector growth_law(vector a0, vector k, real gamma, vector t) {
    vector[rows(t)] x = k .* t;
    vector[rows(t)] gain;
    // Near zero the quotient loses its digits, and its series is exact to rounding.
    if (abs(gamma) < 1e-4) gain = x .* (1 + gamma / 2 * x .* (1 + gamma / 3 * x));
    else gain = (exp(gamma * x) - 1) / gamma;
    return a0 .* (1 + gain);
  }
}
#include growth_model.stan
