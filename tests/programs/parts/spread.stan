real spread(real v, int funnel) {
  return exp(funnel * v / 2);
}
