"""The `init` verb: a config proposed from the files."""
