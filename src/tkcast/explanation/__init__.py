"""Why a model forecasts as it does."""
