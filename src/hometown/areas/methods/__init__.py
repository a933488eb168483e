"""The default method and the published ones. `areas/method.py` has what they share."""
