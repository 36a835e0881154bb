"""How the models are fitted: the routes, convergence and retries."""
