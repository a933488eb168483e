"""Hometown's own methods. A module here that defines a `HomeMethod` is one of them."""
