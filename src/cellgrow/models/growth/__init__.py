"""The hierarchical growth model of one condition."""
