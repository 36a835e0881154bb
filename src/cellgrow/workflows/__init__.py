"""The verbs that start from a config: init, check, sample, simulate and calibrate."""
