"""The network and its parts. `network.py` has the legend of tensor shapes."""
