"""Rolling forecasts and their scores."""
