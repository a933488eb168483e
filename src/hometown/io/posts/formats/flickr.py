"""The photos that Flickr's API lists, with the extras `geo` and `date_taken`."""

from typing import Annotated, Any

import polars as pl

from hometown.io.posts.formats.dumps import DumpFormat, Record, as_id
from hometown.io.posts.formats.tables import flickr_clock, flickr_radius_m
from hometown.io.posts.schema import CLOCK, LOCAL_TIME
from hometown.io.posts.statistics import ReadStatistics


class _Photo(Record):
    id: str | int | None = None
    owner: str | None = None
    ownername: Annotated[str | None, "handle"] = None
    title: Annotated[str | int | None, "text"] = None
    ispublic: int | None = None
    datetaken: str | None = None
    datetakengranularity: int | None = None
    datetakenunknown: int | None = None
    latitude: float | None = None
    longitude: float | None = None
    accuracy: float | None = None


class _Page(Record):
    photo: list[_Photo] | None = None


class _Line(_Photo):
    photos: _Page | None = None


def _unpack(line: Any, statistics: ReadStatistics) -> list[Any] | None:
    if not (line.photos or line.owner):
        return None
    photos = line.photos.photo or [] if line.photos else [line]
    public = [photo for photo in photos if photo.ispublic != 0]
    if len(public) < len(photos):
        statistics.skip("photos that are not public", len(photos) - len(public))
    return public


def _taken(photo: _Photo) -> str | None:
    return None if photo.datetakengranularity or photo.datetakenunknown else photo.datetaken


FORMAT = DumpFormat(
    recognises=lambda keys: (
        keys.get("photos", b"").startswith(b"{") or {"owner", "secret", "server"} <= keys.keys()
    ),
    record=_Line,
    unpack=_unpack,
    fields={
        "user": "owner",
        "post_id": lambda photo: as_id(photo.id),
        LOCAL_TIME: _taken,
        CLOCK: _taken,
        "lat": lambda photo: photo.latitude if photo.latitude or photo.longitude else None,
        "lon": "longitude",
        "radius_m": "accuracy",
        "text": lambda photo: as_id(photo.title),
        "handle": "ownername",
    },
    tidy={"radius_m": flickr_radius_m(pl.col("radius_m"))}
    | {name: flickr_clock(pl.col(name)) for name in (LOCAL_TIME, CLOCK)},
)
