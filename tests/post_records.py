"""One invented record of each format. All are the same post: account 7 mentions 8 at 10:00 UTC."""

import json
from datetime import UTC, datetime

TIME = datetime(2019, 3, 4, 10, tzinfo=UTC)
POINT = {"type": "Point", "coordinates": [-73.98, 40.75]}


def v1(number=1, **keys):
    return {
        "id_str": str(10**18 + number),
        "user": {"id_str": "7", "screen_name": "ann", "followers_count": 3},
        "created_at": "Mon Mar 04 10:00:00 +0000 2019",
        "text": "rain &amp; tea",
        "entities": {"user_mentions": [{"id_str": "8"}]},
        "coordinates": POINT,
    } | keys


def v2(number=1, **keys):
    return {
        "id": str(10**18 + number),
        "author_id": "7",
        "created_at": "2019-03-04T10:00:00.000Z",
        "text": "rain &amp; tea",
        "entities": {"mentions": [{"username": "bob", "id": "8"}]},
        "geo": {"coordinates": POINT},
    } | keys


def v2_page(number=1):
    return {"data": [v2(number)], "includes": {"users": [{"id": "7", "username": "ann"}]}, "meta": {}}


def snscrape(number=1, **keys):
    return {
        "id": 10**18 + number,
        "user": {"id": 7, "username": "ann"},
        "date": "2019-03-04T10:00:00+00:00",
        "rawContent": "rain & tea",
        "mentionedUsers": [{"id": 8}],
        "coordinates": {"longitude": -73.98, "latitude": 40.75},
    } | keys


def bluesky(number=1, operation="create", **keys):
    record = {
        "createdAt": "2019-03-04T10:00:00Z",
        "text": "rain & tea",
        "facets": [{"features": [{"did": "8"}]}],
    }
    commit = {"operation": operation, "collection": "app.bsky.feed.post", "rkey": f"r{number}"}
    return {
        "did": "7",
        "time_us": 1551693600000000,
        "kind": "commit",
        "commit": commit | {"record": record | keys},
    }


def mastodon(number=1, **keys):
    return {
        "uri": f"https://a.example/statuses/{number}",
        "account": {"id": "1", "acct": "7", "url": "https://a.example/@7"},
        "created_at": "2019-03-04T10:00:00.000Z",
        "visibility": "public",
        "content": "<p>rain &amp; <b>tea</b></p>",
        "mentions": [{"id": "2", "acct": "8@b.example"}],
    } | keys


def flat(number=1):
    keys = {"id": 10**18 + number, "author_id": 7, "created_at": 1551693600, "lat": 40.75, "lon": -73.98}
    return keys | {"text": "rain & tea", "mentions": [8]}


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def _rows(header, row):
    return lambda count: (header + "".join(row.format(n=n) for n in range(count))).encode("latin-1")


def _dump(make):
    return lambda count: json_lines(*map(make, range(count)))


# Each format's file of some distinct posts.
FILES = {make.__name__: _dump(make) for make in (v1, v2, v2_page, snscrape, bluesky, mastodon, flat)} | {
    "csv": _rows("id,user,time,lat,lon,text\n", '{n},7,2019-03-04T10:00Z,40.75,-73.98,"rain & tea"\n'),
    "snap": _rows("", "7\t2019-03-04T10:00:0{n}Z\t40.75\t-73.98\t9001\n"),
    "foursquare": _rows("", "7\tab\tcd\tCafé\t40.75\t-73.98\t-240\tMon Mar 04 10:00:0{n} +0000 2019\n"),
    "twarc_csv": _rows(
        "id,author_id,author.username,created_at,text,geo.coordinates.coordinates\n",
        '{n},7,ann,2019-03-04T10:00:00.000Z,rain &amp; tea,"[-73.98, 40.75]"\n',
    ),
}
