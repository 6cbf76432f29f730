"""`tkcast serve`: forecasts over HTTP."""
