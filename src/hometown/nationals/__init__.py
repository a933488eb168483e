"""Who belongs to a country, from interaction counts."""
