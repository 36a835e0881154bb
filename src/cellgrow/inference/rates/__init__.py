"""How the rate model is fitted. docs/rates.md gives the method."""
