"""Rain records as users download them, and the table of their stations."""

from hometown.areas.weather.records.reader import read_weather
from hometown.areas.weather.records.stations import read_stations

__all__ = ["read_stations", "read_weather"]
