"""Buying the corpus of a country or a city from the X API."""
