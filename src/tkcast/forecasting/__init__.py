"""The one forecast function, and its steps: origins, correction, bands and fallbacks."""
