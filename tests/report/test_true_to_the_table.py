"""Pages of real runs on a simulated town, beside the tables that those runs return."""

import html
import re

import polars as pl
import pytest

import hometown
from hometown.report.tables import percent
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.regions import simulate_region
from hometown.simulate.town import simulate_town


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    town, zones = simulate_town(900, seed=1), tmp_path_factory.mktemp("town") / "zones.geojson"
    zones.write_text(town.districts_geojson())
    posts = simulate_geotags(town.homes, seed=1).select("user", "lat", "lon", "local_time")
    return posts, zones, town.homes


def number(text):
    return float(text.replace(",", ""))


def rows_of(page, table=0):
    rows = re.findall(r"<tr.*?</tr>", page.split("<tbody>")[1 + table].partition("</tbody>")[0])
    cells = (
        [html.unescape(cell) for cell in re.findall(r'<td(?! class="bar")[^>]*>(.*?)</td>', row)]
        for row in rows
    )
    return list(cells)


def page_of(function, folder, *posts, **options):
    table = function(*posts, **options, report=folder / "page.html")
    return table, (folder / "page.html").read_text(encoding="utf-8")


def check_counted(table, page, stage):
    """The subtitle's number is what the shares are of, and the methods account for the step down to it."""
    counted = number(re.search(r"Share of ([\d,]+) ", page)[1])
    shown = table.drop_nulls("share")
    assert shown["share"].to_list() == pytest.approx((shown["accounts"] / counted).to_list())
    found = re.search(rf"([\d,]+) were {stage} and ([\d,]+) were counted in the zones(?: \((.*?)\))?\.", page)
    lost = sum(
        number(re.search(r"\d[\d,]*", reason)[0]) * (-1 if "adds" in reason else 1)
        for reason in filter(None, (found[3] or "").split("; "))
    )
    assert number(found[1]) - lost == number(found[2]) == counted


def test_a_counts_page_has_the_tables_figures_and_accounts_for_every_step(town, tmp_path):
    table, page = page_of(hometown.count, tmp_path, town[0], zones=town[1])
    listed = {row[0]: (row[1], number(row[3])) for row in rows_of(page) if len(row) == 4}
    assert listed == {
        zone: (percent(share), size) for zone, share, size in table["zone", "share", "accounts"].rows()
    }
    check_counted(table, page, "placed")


def test_by_areas_the_methods_say_where_the_other_accounts_went(tmp_path):
    posts = simulate_region(600, posts_each=3, seed=0).posts.select("user", "profile_location")
    table, page = page_of(hometown.count, tmp_path, posts, zones="regions", by="areas")
    check_counted(table, page, "placed")
    assert "only as far as its evidence can be trusted" in page
    assert "its default method on profiles." in page


def test_zones_are_too_fine_only_if_the_published_table_is_mostly_pooled(town, tmp_path):
    posts, _, homes = town
    # A group of 60 neighbours, in a town whose other accounts are thinly spread.
    group = homes["user"].head(60)
    point = {
        axis: pl.when(pl.col("user").is_in(group.implode())).then(homes[axis][0]).otherwise(axis).alias(axis)
        for axis in ("lat", "lon")
    }
    given = {"homes": homes.select("user", *point.values()), "zones": "h3:10"}
    for only, is_too_fine in ((None, True), (group.to_list(), False)):
        table, page = page_of(hometown.count, tmp_path, posts, only=only, **given)
        pooled = table.filter(zone="(small zones)")["accounts"].sum() / table["accounts"].sum()
        assert ("too fine" in page) == (pooled > 0.5) == is_too_fine


def test_a_commutes_share_is_of_the_total_beside_it_and_a_missing_origin_is_named(town, tmp_path):
    posts, zones, homes = town
    kept = homes.filter((pl.col("district") != "Foundry") | (pl.int_range(pl.len()).over("district") < 8))
    table, page = page_of(hometown.flows, tmp_path, posts.join(kept, on="user", how="semi"), zones=zones)
    totals = {row[0]: number(row[2]) for row in rows_of(page, 1) if row[1] == "(all)"}
    shown = table.drop_nulls("share")
    assert shown.height > 10
    for origin, accounts, share in shown["origin", "accounts", "share"].rows():
        assert share == pytest.approx(accounts / totals[origin])
    assert "Foundry" in re.search("Too few accounts for a row in the matrix: (.*)", page)[1]
