"""The rate model: how the growth rate varies through the cycle, the experiment and the family tree."""
