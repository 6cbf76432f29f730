"""The settings of params.yaml, as typed objects."""
