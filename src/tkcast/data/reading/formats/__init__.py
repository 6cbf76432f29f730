"""The kinds of file that a table comes in."""
