"""A workspace: its files, its making, and its DVC repository."""
