"""The HTML report, and the picture of one forecast."""
