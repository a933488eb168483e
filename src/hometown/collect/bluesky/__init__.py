"""Collecting from Bluesky: posts from Jetstream, and what its API tells of their authors."""
