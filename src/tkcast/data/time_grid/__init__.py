"""The regular grid of times: its step, zone, working days and opening hours."""
