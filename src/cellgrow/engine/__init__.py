"""Toolchain, compilation, chains and jobs. Nothing here knows any biology."""
