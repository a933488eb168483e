"""The paper's forest search as a method. `nationals/published.py` holds the search itself."""
