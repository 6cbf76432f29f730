"""Keeping a model accurate: drift, the gate, the loop and replay."""
