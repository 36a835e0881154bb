"""Fitting a growth law to one condition. docs/method.md follows these modules."""
