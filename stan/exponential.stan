// Exponential growth: k is per time.
functions {
  #include hierarchy/functions.stan
  #include functions/noise.stan

  vector growth_law(vector a0, vector k, real gamma, vector t) {
    return a0 .* exp(k .* t);
  }
}
#include hierarchy/events.stan
