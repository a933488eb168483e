"""A small world whose right answers can be worked out by hand: a row of square zones, and steady posters."""

import json
from datetime import datetime, timedelta

import polars as pl
import pytest
import shapely

from hometown.homes.method import HomeEstimate
from hometown.homes.methods.ranker.method import Ranker
from hometown.io.posts.statistics import ReadStatistics

WEST, SOUTH, SIDE = -80.5, 25.7, 0.05


class World:
    """Zone n is the nth square from the west, near Miami."""

    def __init__(self, folder):
        self.folder, self._rows, self._people = folder, [], 0

    def square(self, zone):
        return shapely.box(WEST + zone * SIDE, SOUTH, WEST + (zone + 1) * SIDE, SOUTH + SIDE)

    def point(self, zone, person=0):
        """Latitude and longitude, 300 m from the next person's."""
        return SOUTH + 0.005 + 0.003 * (person % 13), WEST + zone * SIDE + 0.005 + 0.003 * (person // 13 % 13)

    def zones(self, properties, shapes=None, name="zones.geojson"):
        """Write a zone file from each feature's properties, or just its name."""
        properties = [{"name": about} if isinstance(about, str) else about for about in properties]
        features = [
            {"type": "Feature", "properties": about, "geometry": shape and shape.__geo_interface__}
            for about, shape in zip(
                properties, map(self.square, range(99)) if shapes is None else shapes, strict=False
            )
        ]
        path = self.folder / name
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        return path

    def settle(self, zone, people, days=range(0, 60, 2)):
        """New accounts that post from home alone. Returns their ids."""
        users = [f"person-{self._people + number}-x" for number in range(people)]
        for number, user in enumerate(users):
            self.stay(user, self.point(zone, self._people + number), days)
        self._people += people
        return users

    def stay(self, user, point, days):
        """Morning, evening and night posts at one point, on days counted from 1 January 2016."""
        for day in days:
            for hour in (7 + day % 3, 15 + day % 6, 22 + day % 2):
                self._rows.append((user, datetime(2016, 1, 1, hour) + timedelta(days=day), *point))

    def posts(self):
        table = pl.DataFrame(self._rows, schema=["user", "time", "lat", "lon"], orient="row")
        return table.with_columns(pl.col("time").dt.replace_time_zone("America/Puerto_Rico"))

    def posts_file(self):
        self.posts().write_parquet(self.folder / "posts.parquet")
        return self.folder / "posts.parquet"


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


@pytest.fixture
def plain_homes(monkeypatch):
    """Stands in for the model, so that counts are exact: an account's most used point is surely its home."""

    def most_used_point(self, data, users=None):
        points = data.posts.table().drop_nulls("lat").group_by("user", "lat", "lon").len()
        places = points.sort("len", "lat").unique("user", keep="last").with_columns(probability=1.0)
        return HomeEstimate(places, places, ReadStatistics())

    monkeypatch.setattr(Ranker, "estimate", most_used_point)
