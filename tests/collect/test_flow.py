"""A collection's folder, given as it is to the other commands."""

import doctest
import json
from collections import Counter
from types import SimpleNamespace

import polars as pl
import pytest
from collect.bluesky.network import simulated_network
from collect.stand_in import Reply, all_ids, authors_of, in_panama, listed_authors, saved_ids, simulated_posts

import hometown
from hometown.api.collect import collect_posts


def test_the_readers_find_each_post_once_and_no_referenced_one(collect, service):
    posts = hometown.read_posts(collect())
    assert sorted(posts["post_id"]) == sorted(all_ids(service.posts))
    assert set(posts["followers"]) == {50}


def test_a_stopped_collection_is_readable(collect, service, folder):
    service.page_size = 20
    service.fault = lambda _: Reply(401) if len(service.searches) > 5 else None
    with pytest.raises(hometown.CollectError):
        collect()
    assert sorted(hometown.read_posts(folder)["post_id"]) == sorted(saved_ids(folder))


@pytest.mark.parametrize("vocabulary", ["tweet", "post"])
def test_quotes_count_as_in_for_every_listed_author_sampled_or_not(collect, service, folder, vocabulary):
    service.vocabulary = vocabulary
    held = collect(max_posts=1500, vocabulary=vocabulary)
    assert 0 < held.timelines < held.authors
    author_of, inside = {post["id"]: post["author_id"] for post in service.posts}, listed_authors(folder)
    saved = saved_ids(folder)
    quotes = Counter(
        author_of[reference["id"]] in inside
        for post in service.posts
        for reference in post.get("referenced_tweets", [])
        if post["id"] in saved and reference["type"] == "quoted"
        if author_of[reference["id"]] != post["author_id"]
    )
    counts = hometown.count_interactions(held, interactions="events")
    assert dict(counts.select("user", "timeline").rows()) == inside
    assert (counts["quotes_to_in"].sum(), counts["quotes_to_out"].sum()) == (quotes[True], quotes[False])


def test_a_collection_flows_into_nationals_and_count(command, cli, service, folder, tmp_path):
    # The bundled model of nationals refuses a corpus much thinner than the paper's.
    service.hold(simulated_posts(posts_each=200))
    assert command("--country", "PA", "--max-posts", 100_000, "--yes").status == 0
    authors = authors_of(in_panama(service.posts))
    assert cli("nationals", folder, "-o", tmp_path / "nationals.csv").status == 0
    assert set(pl.read_csv(tmp_path / "nationals.csv", infer_schema=False)["user"]) == authors

    def zone(name, west, east):
        ring = [[west, 8], [east, 8], [east, 10], [west, 10], [west, 8]]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "properties": {"id": name}, "geometry": geometry}

    zones = {"type": "FeatureCollection", "features": [zone("west", -81, -79.5), zone("east", -79.5, -78)]}
    (tmp_path / "zones.geojson").write_text(json.dumps(zones))
    ran = cli("count", folder, "--zones", tmp_path / "zones.geojson", "-o", tmp_path / "counts.csv")
    assert ran.status == 0
    shares = dict(pl.read_csv(tmp_path / "counts.csv").select("zone", "share").rows())
    lons = {
        post["author_id"]: post["geo"]["coordinates"]["coordinates"][0] for post in in_panama(service.posts)
    }
    assert shares["west"] == pytest.approx(sum(lon < -79.5 for lon in lons.values()) / len(lons), abs=0.1)


def test_the_docstrings_example_runs(service, sky, tmp_path, monkeypatch):
    def local(folder, **options):
        if options.get("network") == "bluesky":
            return collect_posts(folder, **sky.options, **options)
        return collect_posts(folder, api_url=service.url, clock=service.clock, **options)

    monkeypatch.chdir(tmp_path)
    sky.hold(simulated_network(minutes=60))
    text = collect_posts.__doc__.replace("# doctest: +SKIP", "")
    names = {"hometown": SimpleNamespace(collect_posts=local, describe_posts=hometown.describe_posts)}
    example = doctest.DocTestParser().get_doctest(text, names, "collect_posts", None, 0)
    assert doctest.DocTestRunner().run(example) == (0, 4)
