"""The results of X's batch compliance jobs. A line's id may be a post's or an account's."""

from typing import Any

from hometown.io.posts.formats.dumps import DumpFormat, Notice, Record, as_id
from hometown.io.posts.schema import DELETE_GEOTAG, DELETE_POST
from hometown.io.posts.statistics import ReadStatistics


class _Result(Record):
    id: str | int | None = None
    action: str | None = None
    reason: str | None = None


def _unpack(result: _Result, statistics: ReadStatistics) -> list[Any] | None:
    if not result.id or not result.action:
        return None
    return [
        Notice(
            DELETE_GEOTAG if "scrub_geo" in (result.action, result.reason) else DELETE_POST,
            None,
            as_id(result.id),
        )
    ]


FORMAT = DumpFormat(
    recognises=lambda keys: (
        "id" in keys and "reason" in keys and keys.get("action") in (b'"delete"', b'"scrub_geo"')
    ),
    record=_Result,
    unpack=_unpack,
    fields={"user": lambda result: None},
)
