import json
import re
from collections import Counter

import pytest
from collect.stand_in import (
    all_ids,
    authors_of,
    in_panama,
    in_period,
    listed_authors,
    saved_ids,
    saved_posts,
    simulated_posts,
    timeline_ids,
)

from hometown import InputError
from hometown.core.errors import CollectError


def whole_authors(folder):
    return {author for author, whole in listed_authors(folder).items() if whole}


def test_both_stages_buy_the_place_and_then_its_authors(collect, service, folder):
    held = collect()
    authors = authors_of(in_panama(service.posts))
    assert saved_ids(folder) == all_ids(service.posts)
    assert listed_authors(folder) == dict.fromkeys(authors, 1)
    assert (held.authors, held.timelines) == (len(authors), len(authors))
    assert held.posts == len(in_panama(service.posts)) + len(all_ids(service.posts))
    assert held.posts + held.referenced == service.billed
    assert {request.status for request in service.requests} == {200}


def test_pages_carry_the_profiles_and_the_authors_of_quoted_posts(collect, folder):
    collect()
    pages = [json.loads(line) for file in folder.glob("pages-*") for line in file.read_bytes().splitlines()]
    assert len(pages) > 3
    for page in pages:
        profiled = {user["id"] for user in page["includes"]["users"] if "public_metrics" in user}
        included = {post["id"] for post in page["includes"]["tweets"] if "author_id" in post}
        assert profiled == authors_of(page["data"])
        assert included == {ref["id"] for post in page["data"] for ref in post.get("referenced_tweets", [])}


@pytest.mark.parametrize("lang", ["es", "ES, en"])
def test_languages_filter_every_author_in_both_stages(collect, service, folder, lang):
    collect(lang=lang)
    spoken = [post for post in service.posts if post["lang"] in lang.lower()]
    assert saved_ids(folder) == all_ids(spoken)


@pytest.mark.parametrize("box", [(-79.6, 8.9, -79.4, 9.1), (-79.7, 8.7, -79.1, 9.4), (-81, 8, -79, 9.1)])
def test_a_box_of_any_size_finds_those_who_geotagged_in_it(collect, service, folder, box):
    collect(country=None, bbox=box)
    points = [(p, *p["geo"]["coordinates"]["coordinates"]) for p in in_period(service.posts) if "geo" in p]
    inside = authors_of(p for p, lon, lat in points if box[0] <= lon <= box[2] and box[1] <= lat <= box[3])
    assert inside and set(listed_authors(folder)) == inside
    assert saved_ids(folder) == timeline_ids(service.posts, inside)


def test_the_post_vocabulary_is_asked_for_and_understood(collect, service, folder):
    service.vocabulary = "post"
    with pytest.raises(CollectError, match="`vocabulary`"):
        collect()
    held = collect(vocabulary="post")
    assert saved_ids(folder) == all_ids(service.posts)
    assert held.referenced > 0 and held.posts + held.referenced == service.billed


def test_each_stage_is_priced_before_it_is_bought(collect, service):
    asked = []
    collect(yes=False, confirm=lambda estimate: asked.append((estimate, service.billed)) or True)
    (first, billed_first), (second, billed_second) = asked
    geotagged, authors = len(in_panama(service.posts)), len(authors_of(in_panama(service.posts)))
    posts = len(all_ids(service.posts))
    assert (first.posts, billed_first) == (geotagged, 0)
    assert billed_second == geotagged + sum(
        search.referenced for search in service.searches if "from:" not in search.parameters["query"]
    )
    assert (second.posts, second.profiles) == (posts, authors)
    assert second.low_usd == pytest.approx(posts * 0.005)
    assert second.low_usd < (service.billed - billed_second) * 0.005 + authors * 0.01 < second.high_usd
    assert re.search(rf"profiles +up to +{authors} +\${authors / 100:.2f}", str(second))


def test_a_declined_stage_buys_nothing_and_its_counts_are_not_bought_again(collect, service, folder):
    with pytest.raises(CollectError, match="Stage 1 was declined"):
        collect(yes=False, confirm=lambda estimate: False)
    assert service.searches == []
    with pytest.raises(CollectError, match="Stage 2 was declined"):
        collect(yes=False, confirm=lambda estimate: estimate.stage == 1)
    assert saved_ids(folder) == {post["id"] for post in in_panama(service.posts)}
    assert set(listed_authors(folder).values()) == {0}
    collect()
    assert set(Counter(str(request.parameters) for request in service.requests).values()) == {1}


@pytest.mark.parametrize("budget", [700, 1000, 1700, 2500])
def test_a_short_budget_buys_whole_timelines_of_a_sample(collect, service, folder, budget):
    held = collect(max_posts=budget)
    sample, geotagged = whole_authors(folder), in_panama(service.posts)
    assert budget - 170 <= service.billed <= budget
    assert 0 < len(sample) == held.timelines < held.authors
    assert set(listed_authors(folder)) == authors_of(geotagged)
    assert saved_ids(folder) == timeline_ids(service.posts, sample) | {post["id"] for post in geotagged}
    requests = len(service.requests)
    assert collect(max_posts=budget, yes=False, confirm=pytest.fail) == held
    assert len(service.requests) == requests


def test_the_estimate_of_a_sample_is_the_rest_of_the_budget(collect, service):
    asked = []
    collect(
        max_posts=1200, yes=False, confirm=lambda estimate: asked.append((estimate, service.billed)) or True
    )
    estimate, billed = asked[1]
    assert estimate.posts + estimate.referenced == 1200 - billed and estimate.referenced > 100
    assert "cannot cover every author" in str(estimate)


def test_the_sample_follows_the_seed_and_not_the_order_of_the_pages(collect, service, tmp_path):
    def sample(name, seed):
        return whole_authors(collect(folder=tmp_path / name, max_posts=1200, seed=seed).folder)

    first, other = sample("a", 1), sample("b", 2)
    service.hold(sorted(service.posts, key=lambda post: post["author_id"]))
    again = sample("c", 1)
    assert first <= again or again <= first
    assert len(first - other) > 3 and len(other - first) > 3


def test_pricing_stops_where_the_budget_does(collect, service):
    service.hold(simulated_posts(accounts=400, posts_each=12))
    collect(max_posts=1700)
    priced = {user for r in service.requests for user in re.findall(r"from:(\d+)", r.parameters["query"])}
    assert len(priced) < len(authors_of(in_panama(service.posts))) / 2


def test_a_first_stage_past_the_budget_is_refused_unbought_and_binds_nothing(collect, service, folder):
    needed = len(in_panama(service.posts)) + 30
    with pytest.raises(InputError, match=f"at least {needed}"):
        collect(max_posts=100)
    assert service.searches == []
    collect(max_posts=5000)
    assert saved_ids(folder) == all_ids(service.posts)


def test_a_place_without_posts_is_named_as_the_cause(collect):
    with pytest.raises(InputError, match="no geotagged posts"):
        collect(country="UK")


@pytest.mark.parametrize("budget", [80, 151, 333])
def test_a_low_count_in_the_first_stage_cannot_pass_the_budget(collect, service, folder, budget):
    service.count_share = 0.1
    with pytest.raises(CollectError, match="ran out in stage 1"):
        collect(max_posts=budget)
    assert service.billed <= budget
    collect(extend=True)
    assert saved_ids(folder) == all_ids(service.posts)


def test_counts_that_proved_low_are_scaled_so_timelines_stay_whole(collect, service, folder):
    service.count_share = 0.3
    collect(max_posts=1500)
    geotagged = {post["id"] for post in in_panama(service.posts)}
    assert service.billed <= 1500
    assert saved_ids(folder) == timeline_ids(service.posts, whole_authors(folder)) | geotagged != geotagged


def test_timelines_cut_by_a_surprise_are_never_listed_as_whole(collect, service, folder, caplog):
    def undercount_timelines(request):
        service.count_share = 0.05 if "from:" in request.parameters["query"] else 1

    service.fault = undercount_timelines
    collect(max_posts=1000)
    assert service.billed <= 1000
    assert whole_authors(folder) == set()
    assert "more posts than its counts foretold" in caplog.text
    collect(extend=True)
    assert saved_ids(folder) == all_ids(service.posts)


def test_the_budget_holds_when_every_post_brings_two_more(collect, service):
    old = [
        {"id": str(number), "author_id": "5", "created_at": "2019", "lang": "es"} for number in range(9999)
    ]
    for number, post in enumerate(service.posts):
        kinds = enumerate(["quoted", "replied_to"])
        post["referenced_tweets"] = [{"type": kind, "id": str(2 * number + step)} for step, kind in kinds]
    service.hold(service.posts + old)
    collect(max_posts=2000)
    assert 1800 < service.billed <= 2000


def test_a_raised_budget_widens_the_sample_and_buys_nothing_twice(collect, service, folder):
    collect(max_posts=1000)
    first = whole_authors(folder)
    with pytest.raises(InputError, match="`extend`"):
        collect(max_posts=2000)
    collect(max_posts=2000, extend=True)
    assert first < whole_authors(folder) and service.billed <= 2000
    collect(extend=True)
    assert len(saved_posts(folder)) == len(all_ids(service.posts)) + len(in_panama(service.posts))


def test_an_author_id_that_would_change_a_query_is_left_out(collect, service, folder):
    in_panama(service.posts)[0]["author_id"] = "1 OR place_country:CR"
    collect()
    assert not any("CR" in request.parameters["query"] for request in service.requests)
    assert all(author.isdigit() for author in listed_authors(folder))
