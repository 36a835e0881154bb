"""Fitting: running Stan until the draws can be trusted, and the `sample` verb."""
