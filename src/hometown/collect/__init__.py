"""Downloading a corpus. These modules serve every network, and each network has a package."""
