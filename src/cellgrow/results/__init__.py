"""Results on disk. Everything downstream needs only these files."""
