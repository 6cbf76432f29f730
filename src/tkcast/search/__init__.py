"""The staged Optuna search of Time-TK's settings."""
