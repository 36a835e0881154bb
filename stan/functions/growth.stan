// The functions that growth_model.stan calls.
#include functions/priors.stan
#include functions/noise.stan
#include functions/noncentring.stan

/** The same as x[event]. Adding these zeros lets `stanc --O1` keep what follows in its faster memory layout. */
vector by_row(vector x, array[] int event) {
  vector[rows(x)] zeros = rep_vector(0 * x[1], rows(x));
  vector[rows(x)] copy = zeros + x;
  return copy[event];
}
