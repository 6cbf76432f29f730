"""Keeping a model accurate: the forecast log, drift, correction, the gate, and the loop that joins them."""
