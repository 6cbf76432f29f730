"""Data where it lives: databases by SQLAlchemy, and files by fsspec."""
