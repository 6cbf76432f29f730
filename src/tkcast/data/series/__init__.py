"""From typed rows to series on the grid, with their versions and their split."""
