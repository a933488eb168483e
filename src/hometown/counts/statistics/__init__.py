"""The published tables. Each module says what is measured of an account, and names its chart and words."""
