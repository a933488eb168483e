"""The home place, to 100 m, from geotags."""
