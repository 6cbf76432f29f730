"""From series to what a model is given: covariates, decomposition, scales and windows."""
