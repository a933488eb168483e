from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from hometown import InputError
from hometown.collect.x.queries import author_packs, checked_settings, place_queries, tiles, timeline_query
from hometown.core.options import Box


def settings(**changes):
    usual = {"country": "PA", "bbox": None, "start": "2021-01-01", "end": "2021-03-31", "lang": None}
    return checked_settings(
        **usual | {"max_posts": 99, "seed": 0, "query_length": 1024, "now": 1.7e9} | changes
    )


def test_queries_bracket_each_list_of_choices():
    assert place_queries(settings(country=" pa", lang="ES")) == ["place_country:PA lang:es"]
    assert (
        timeline_query(["7", "8"], settings(lang="zh-tw, he")) == "(from:7 OR from:8) (lang:iw OR lang:zh-TW)"
    )
    assert place_queries(settings(country=None, bbox="-0.1, 51.4, 1e-5, 51.60")) == [
        "bounding_box:[-0.1 51.4 0.00001 51.6]"
    ]


def test_the_period_includes_its_last_day_and_is_asked_for_in_utc():
    chosen = settings(start="2021-01-01T00:00-05:00")
    assert (f"{chosen.start:%F %T}", f"{chosen.end:%F %T}") == ("2021-01-01 05:00:00", "2021-04-01 00:00:00")


@given(
    st.sets(st.integers(1, 10**19).map(str) | st.integers(10**18, 10**19).map(str), min_size=1, max_size=150),
    st.integers(256, 1024),
    st.sampled_from([None, "es", "es,en,pt"]),
)
def test_packs_hold_each_author_once_and_are_as_full_as_the_limit_allows(authors, length, lang):
    chosen = settings(query_length=length, lang=lang)
    packs = author_packs(authors, chosen)
    assert sorted(author for pack in packs for author in pack) == sorted(authors)
    assert all(len(timeline_query(pack, chosen)) <= length for pack in packs)
    assert all(len(timeline_query([*pack, after[0]], chosen)) > length for pack, after in pairwise(packs))


def test_every_author_is_as_likely_to_come_early():
    authors = [str(number) for number in range(10)]
    firsts = [author_packs(authors, settings(seed=seed))[0][0] for seed in range(1000)]
    assert all(65 < firsts.count(author) < 135 for author in authors)


@given(st.floats(-180, 179), st.floats(-88, 86), st.floats(0.01, 2), st.floats(0.01, 2), st.randoms())
def test_tiles_are_under_25_miles_and_cover_the_box_alone(west, south, width, height, rng):
    def holds(box, lon, lat):
        return (lon - box.west + 1e-9) % 360 <= (box.east - box.west) % 360 + 2e-9 and (
            box.south - 1e-9 <= lat <= box.north + 1e-9
        )

    box = Box(west, south, (west + width + 180) % 360 - 180, south + height)
    found = tiles(box)
    for tile in found:
        assert holds(box, tile.west, tile.south) and holds(box, tile.east, tile.north)
        lons, lats = [tile.west, tile.east, tile.east, tile.west], [tile.south] * 2 + [tile.north] * 2
        assert max(Geod(ellps="WGS84").line_lengths(lons, lats)) < 25 * 1609.344
    for _ in range(10):
        lon, lat = west + width * rng.random(), south + height * rng.random()
        assert any(holds(tile, lon, lat) for tile in found)


def test_a_small_place_anywhere_in_a_box_lies_whole_in_some_tile():
    found = tiles(Box(0, 0, 1.07, 0.1))
    assert all(any(t.west <= x / 100 and x / 100 + 0.08 <= t.east for t in found) for x in range(99))


@pytest.mark.parametrize(
    ("changes", "option"),
    [
        ({"country": "PA OR from:someone"}, "`country`"),
        ({"country": "Panama"}, "`country`"),
        ({"country": None}, "`country` or `bbox`"),
        ({"bbox": "0,0,1,1"}, "`country` or `bbox`"),
        ({"lang": "es OR from:someone"}, "`lang`"),
        ({"lang": "es\nfrom:someone"}, "`lang`"),
        ({"lang": ""}, "`lang`"),
        ({"country": None, "bbox": "0,0,1,1] OR from:someone"}, "four numbers"),
        ({"country": None, "bbox": "0,0,1"}, "four numbers"),
        ({"country": None, "bbox": "nan,0,1,1"}, "`bbox`"),
        ({"country": None, "bbox": "35.5,139.5,35.8,139.9"}, "longitude first"),
        ({"country": None, "bbox": "0,1,1,0"}, "south below north"),
        ({"country": None, "bbox": "-73.7,40.5,-74.3,40.9"}, "order"),
        ({"country": None, "bbox": "-180,-90,180,90"}, "`country`"),
        ({"start": "2021-04-01"}, "`start`"),
        ({"start": "01/02/2021"}, "not a date"),
        ({"end": None}, "give `start`, `end`"),
        ({"end": "2040-01-01"}, "not ended"),
        ({"max_posts": 0}, "`max_posts`"),
        ({"query_length": 5000}, "`query_length`"),
    ],
)
def test_a_choice_that_is_not_what_it_should_be_never_reaches_a_query(changes, option):
    with pytest.raises(InputError, match=option):
        settings(**changes)
