"""The servers that tkcast starts, and which Prefect it talks to."""
