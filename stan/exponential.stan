// Exponential growth: k is per time.
// The hierarchy, the noise and the priors are in growth_model.stan.
functions {
  #include functions/growth.stan

  /** Size at each age t since an event's first frame. Only the flexible law uses gamma. */
  vector growth_law(vector a0, vector k, real gamma, vector t) {
    return a0 .* exp(k .* t);
  }
}
#include growth_model.stan
