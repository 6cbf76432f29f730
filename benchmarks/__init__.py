"""Accuracy and cost beside other forecasters. `make bench` runs them; docs/benchmarks.md has the method."""
