"""The models: laws, priors, simulation, and their data as Stan takes it."""
