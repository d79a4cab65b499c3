"""Between raw rows and visible units."""
