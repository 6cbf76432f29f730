"""New rows for a workspace: typing them, and checking them against the earlier ones."""
