import pandas as pd
import pytest
import shapely

import hometown
from hometown import InputError
from hometown.areas.gazetteer.zones import WorldZones
from hometown.counts.census import read_census
from hometown.io.zones import open_zones

WARDS = [{"id": "01", "name": "São Brás"}, {"id": "002", "name": "Eastgate"}, {"id": "NA", "name": "Docks"}]


def populations(world, text, *, column="", zones=WARDS, name="census.csv"):
    (path := world.folder / name).write_text(text, encoding="utf-8")
    opened = open_zones(world.zones(zones), zone_id=None, population=None)
    return read_census(opened, f"{path}{column}", {}).table.sort("key")["population"].to_list()


@pytest.mark.parametrize(
    "text",
    [
        "id,population\n01,1200\n002,34000\nNA,5\n",
        "Ward code;Area;Population (2021)\nNA;1;5\n2;2;34 000\n1;3;1 200\n",
        'ward,residents\nsão brás,"1,200"\n EASTGATE,"34,000"\nDocks,5\n',
        "GEOID,P001001\n01,1200\n002,34000\nNA,5\n,\n",
    ],
)
def test_a_census_table_is_joined_on_ids_or_names(world, text):
    assert populations(world, text) == [1_200, 34_000, 5]


def test_ids_that_differ_only_in_leading_zeros_stay_apart(world):
    zones = [{"id": "01"}, {"id": "001"}, {"id": "1"}]
    assert populations(world, "id,pop\n1,10\n01,20\n001,30\n", zones=zones) == [20, 30, 10]


def test_a_census_of_states_finds_them_among_the_worlds_regions(caplog):
    regions = WorldZones("regions")
    states = pd.DataFrame({"state": ["Texas", "Florida", "Montana"], "population": [29, 21, 1]})
    found = read_census(regions, states, {}).table.drop_nulls().join(regions.table, on="key")
    assert dict(found.select("zone", "population").rows()) == {"US-TX": 29, "US-FL": 21, "US-MT": 1}
    assert "no population: US-AK, US-AL" in caplog.text


def test_a_column_of_ranks_is_not_taken_for_the_ids(world):
    zones = [{"id": 1}, {"id": 2}]
    assert populations(world, "rank,code,pop\n1,2,90\n2,1,10\n", zones=zones) == [10, 90]
    with pytest.raises(InputError, match="could be in rank, ward"):
        populations(world, "rank,ward,pop\n1,2,90\n2,1,10\n", zones=zones)


def test_unmatched_rows_on_either_side_are_named(world, caplog):
    assert populations(world, "id,men,all\n01,1,10\n002,2,20\nAtlantis,3,30\n", column=":all") == [
        10,
        20,
        None,
    ]
    assert "match no zone: Atlantis" in caplog.text
    assert "no population: NA" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,men,women\n01,1,2\n002,3,4\n", "FILE:COLUMN.*men, women"),
        ("id,pop\n7,10\n8,20\n", "no column holds the zones' ids or names, such as 01"),
        ("id,pop\n01,10\n01,12\n", "01 has several rows"),
        ("id,pop\n01,many\n", "'many', which is not a head count"),
    ],
)
def test_a_doubtful_census_is_refused(world, text, cause):
    with pytest.raises(InputError, match=cause):
        populations(world, text)


def test_a_zone_that_contains_others_keeps_only_the_rest_of_its_people(world):
    sizes = {
        "country": (0, 4, 1_000),
        "west": (0, 2, 300),
        "a": (0, 1, 100),
        "b": (1, 2, 200),
        "city": (2, 3, 450),
    }
    shapes = [shapely.box(west, 0, east, 1) for west, east, _ in sizes.values()]
    path = world.zones([{"name": name, "pop": size[2]} for name, size in sizes.items()], shapes)
    census = read_census(open_zones(path, zone_id=None, population="pop"), "pop", {})
    assert census.table["population"].to_list() == [250, 0, 100, 200, 450]


def test_count_takes_a_table_and_never_overwrites_the_census(world, plain_homes, tmp_path):
    world.settle(0, 10), world.settle(1, 30)
    census, zones = pd.DataFrame({"code": [1, 2], "people": [10_000, 10_000]}), world.zones(WARDS[:2])
    assert hometown.count(world.posts(), zones=zones, population=census)["representation"].to_list() == [
        1.5,
        0.5,
    ]
    census.to_csv(path := tmp_path / "census.csv")
    with pytest.raises(InputError, match="also an input"):
        hometown.count(world.posts(), zones=zones, population=f"{path}:people", output=path)
