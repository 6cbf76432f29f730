"""Fitting networks, and searching for their settings."""
