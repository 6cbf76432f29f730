"""From a file of rows to windows that a network can read."""
