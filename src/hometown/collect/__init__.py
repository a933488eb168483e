"""Downloading a country's or a city's corpus from the X API."""
