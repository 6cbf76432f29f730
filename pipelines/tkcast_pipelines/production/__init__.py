"""What commands, flows and the forecast server do to a workspace, beyond its stages."""
