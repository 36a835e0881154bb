from cellgrow.reporting.priors import prior, shrinkage

__all__ = ["prior", "shrinkage"]
