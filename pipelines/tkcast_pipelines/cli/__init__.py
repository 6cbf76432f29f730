"""The `tkcast` command."""
