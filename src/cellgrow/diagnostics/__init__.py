"""The convergence gate, and checks of the model."""
