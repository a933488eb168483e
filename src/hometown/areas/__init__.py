"""The home area, from words, mentions, profiles and weather."""
