"""Whether every statistic's 95% intervals hold when the corpus is distorted.

    python benchmarks/coverage.py [CORPUS...] [--distortion NAME[+NAME]...] [--statistic NAME...] [--pairs N]

A corpus with a known truth stands for a population. Each statistic plants what it measures in it, the
distortion is applied, and each run counts a random sample of its accounts with default options. A cell has
the bias, the part of the intervals that cover the population's truth, and their median width.

The town is simulated. The check-ins are Foursquare's (Yang and colleagues), counted with a model that never
saw them. The words are Reddit's (Pushshift), Jodel's (Hovy and Purschke), those of Twitter's sample
stream, and bios from GeoCOV19Tweets (Lamsal). docs/data.md gives each file's source and layout.
"""

# Numba looks for the package of this name, and in this folder would find this script.
if __name__ == "coverage":
    raise ImportError("benchmarks/coverage.py is a script")

import argparse
import itertools
import json
import logging
import tempfile
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely
from measure import SHARED, print_table

import hometown
from hometown.areas.gazetteer.zones import WorldZones
from hometown.core.metrics import Z_95, wilson_interval
from hometown.simulate.distortions import DISTORTIONS, KnownCorpus, zone_level, zone_of
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.movement import choose_accounts, shuffled, with_evacuation, with_moves
from hometown.simulate.town import simulate_town

LEAST_COVERAGE = 0.9
# Beside the interval that a run could give if it knew every account's truth. A wider one is of no use.
MOST_WIDENING = 4
DAY = pl.col("local_time").dt.date()
# Zones with a smaller share of the accounts, such as a park, are measured in benchmarks/counting.py.
LEAST_SHARE = 0.01
# Distortions of one kind of input say nothing of the statistics that do not read it.
OF_VALUES = {"heavy_tails", "rare_values"}
OF_LABELS = {"favour_labels", "neglect_labels", "label_the_busy"}
OF_TIME = {
    "fall_quiet",
    "cut_timelines",
    "cut_days_short",
    "replace_accounts",
    "turn_accounts_over",
    "post_in_bursts",
}
OF_POINTS = {
    "crop_to_box",
    "tag_the_town",
    "round_points",
    "blur_points",
    "snap_to_masts",
    "add_tourists",
    "shift_hours",
}


class Statistic(NamedTuple):
    """What to plant, how to count it, and what is true.

    The truth has the keys of the figures, the `truth`, and the number of accounts that each is `of`.
    """

    plant: Callable
    count: Callable
    truth: Callable
    is_saved: bool = False
    """Counted with a model that was trained on the labelled accounts outside the sample."""
    plantings: int = 1


def unchanged(corpus, rng):
    return corpus


def residents(corpus):
    """The accounts of the zones that are scored."""
    accounts = corpus.accounts.drop_nulls("zone")
    return accounts.filter(pl.len().over("zone") >= LEAST_SHARE * pl.len())


def figures(table, column, *keys):
    ends = {"found": column, "low": f"{column}_low", "high": f"{column}_high"}
    return table.select(*keys, **ends)


def true_shares(corpus, accounts=None):
    accounts = corpus.accounts.drop_nulls("zone") if accounts is None else accounts
    shares = accounts["zone"].value_counts(normalize=True, name="truth").with_columns(of=accounts.height)
    return shares.join(residents(corpus), on="zone", how="semi")


def true_shares_by_month(corpus):
    """Of the accounts that were being followed at some time in the month."""
    months = corpus.posts.select(DAY.dt.month_start().unique()).to_series()
    return pl.concat(
        true_shares(
            corpus,
            corpus.accounts.drop_nulls("zone").filter(
                pl.col("first") <= pl.lit(month).dt.month_end(), pl.col("last") >= month
            ),
        ).with_columns(period=pl.lit(f"{month:%Y-%m}"))
        for month in months
    )


def with_topic(chance_by_zone, corpus, rng, *, of_posts=False):
    """Each account, or else each post, is about the topic with a chance that depends on the home zone."""
    accounts = corpus.accounts.with_columns(chance=chance_by_zone(zone_level(corpus.accounts["zone"])))
    accounts = accounts.select("user", "chance", lot=rng.random(accounts.height))
    posts = corpus.posts.join(accounts, on="user", maintain_order="left")
    matches = (pl.Series(rng.random(posts.height)) if of_posts else posts["lot"]) < posts["chance"]
    posts = posts.drop("chance", "lot").with_columns(matches=matches)
    word = pl.when("matches").then(pl.lit("qqflu")).otherwise(pl.lit(None, pl.String))
    text = pl.concat_str(pl.col("^text$"), word, separator=" ", ignore_nulls=True)
    return replace(corpus, posts=posts.with_columns(text=text))


def true_rates(column, corpus):
    members = corpus.posts.filter(column)["user"].unique().implode()
    return residents(corpus).group_by("zone").agg(truth=pl.col("user").is_in(members).mean(), of=pl.len())


def with_word(is_dialect, corpus, rng):
    """The topic is a real word: one of the commonest, or of those whose use differs most between zones."""
    words = pl.col("text").str.to_lowercase().str.extract_all(r"\b\p{Latin}{2,}\b")
    uses = corpus.posts.select("user", word=words).explode("word").drop_nulls().unique()
    zones = residents(corpus).select("user", "zone", size=pl.len().over("zone"))
    users = pl.col("len").sum()
    counts = uses.join(zones, on="user").group_by("word", "zone", "size").len()
    counts = counts.group_by("word").agg(users, skew=(pl.col("len") ** 2 / pl.col("size")).sum() / users**2)
    merit = pl.col("len") * (pl.col("skew") * zones.height - 1) if is_dialect else pl.col("len")
    word = rng.choice(counts.sort(merit, "word").tail(30)["word"].to_list())
    pattern = rf"\b{word}\b"
    matches = pl.col("text").str.contains(f"(?i){pattern}").fill_null(False)
    return replace(corpus, posts=corpus.posts.with_columns(matches=matches, pattern=pl.lit(pattern)))


def word_rates(run, corpus):
    return figures(run(hometown.count, matching=corpus.posts["pattern"][0]), "rate", "zone")


def with_holidays(corpus, rng):
    """A tenth to a half of each zone's accounts spend twelve days some 400 km east of the homes."""
    accounts = corpus.accounts
    trips = accounts.select(
        "user",
        start=corpus.event + pl.duration(days=pl.Series(rng.integers(-45, 45, accounts.height))),
        hotel_lat=accounts["lat"].median() + rng.uniform(-0.1, 0.1, accounts.height),
        hotel_lon=accounts["lon"].max() + rng.uniform(3.9, 4.1, accounts.height),
    ).filter(pl.Series(rng.random(accounts.height)) < 0.1 + 0.4 * zone_level(accounts["zone"]))
    posts = corpus.posts.join(trips, on="user", how="left", maintain_order="left").with_columns(
        on_island=(DAY - pl.col("start")).dt.total_days().is_between(0, 11).fill_null(False)
    )
    points = {axis: pl.when("on_island").then(f"hotel_{axis}").otherwise(axis) for axis in ("lat", "lon")}
    return replace(corpus, posts=posts.with_columns(**points).drop("start", "^hotel_.*$"))


def with_post_zones(corpus, rng):
    return replace(corpus, posts=corpus.posts.with_columns(destination=zone_of(corpus.posts, corpus.zones)))


def true_flows(corpus, pairs, of):
    """Each pair's part of its origin's accounts, among those in `of`."""
    origins = residents(corpus).join(of, on="user", how="semi")
    origins = origins.select("user", origin="zone", whole=pl.len().over("zone"))
    pairs = pairs.filter(pl.col("destination").is_in(residents(corpus)["zone"].implode())).unique()
    cells = pairs.join(origins, on="user").group_by("origin", "destination")
    return cells.agg(truth=pl.len() / pl.col("whole").first(), of=pl.col("whole").first())


def true_visits(corpus, *, own_zone):
    visits = true_flows(corpus, corpus.posts["user", "destination"], corpus.accounts)
    return visits.filter((pl.col("origin") == pl.col("destination")) == own_zone)


def true_visitors(corpus):
    """Of the accounts seen in each zone, the part that lives in none."""
    seen = corpus.posts.select("user", seen_in=zone_of(corpus.posts, corpus.zones)).unique()
    zones = seen.join(corpus.accounts, on="user").group_by("seen_in")
    shares = zones.agg(truth=pl.col("zone").is_null().mean(), of=pl.len()).rename({"seen_in": "zone"})
    return shares.join(residents(corpus), on="zone", how="semi")


def true_commutes(corpus):
    work = corpus.posts.filter("at_work").group_by("user").agg(pl.col("destination").mode().sort().first())
    return true_flows(corpus, work, work)


def with_movers(corpus, rng):
    seed = rng.integers(1_000)
    movers = choose_accounts(corpus.accounts["user"], 0.1, seed=seed)
    return replace(corpus, posts=with_moves(corpus.posts, corpus.accounts, movers, corpus.event, seed=seed))


def with_storm(corpus, rng):
    """Three in ten leave for the week from the event, after which the posts end."""
    seed = rng.integers(1_000)
    corpus = corpus.keeping((DAY - corpus.event).dt.total_days().is_between(-70, 6))
    leavers = choose_accounts(corpus.accounts["user"], 0.3, seed=seed)
    return replace(corpus, posts=with_evacuation(corpus.posts, leavers, corpus.event, days=7, seed=seed))


def true_displacement(corpus):
    days = corpus.posts.filter(corpus.event <= DAY).group_by(period=DAY.cast(pl.String))
    return days.agg(truth=0.3, of=pl.col("user").n_unique())


def displaced(run, corpus):
    table = run(hometown.displacement, event=corpus.event).filter(zone="(all)")
    return figures(table, "displaced", "period")


def counted(column, **options):
    keys = ["zone", "period"] if "per" in options else ["zone"]
    return lambda run, corpus: figures(run(hometown.count, **options), column, *keys)


def flows(**options):
    return lambda run, corpus: figures(run(hometown.flows, **options), "share", "origin", "destination")


def visited(run, corpus):
    lat, lon = corpus.posts.filter("on_island").select(pl.col("lat", "lon").median()).row(0)
    return figures(run(hometown.count, visited=(lon - 0.5, lat - 0.5, lon + 0.5, lat + 0.5)), "rate", "zone")


def moved_house(run, corpus):
    table = run(hometown.flows, kind="moves", event=corpus.event, margins=True)
    if table.is_empty():  # the run warns of this, and names the cause
        raise hometown.InputError("Too few accounts have a clear home both before and after.")
    return figures(table.filter(destination="(moved)"), "share", "origin")


STATISTICS = {
    "share": Statistic(unchanged, counted("share"), true_shares),
    "by month": Statistic(unchanged, counted("share", per="month"), true_shares_by_month),
    "rate": Statistic(
        partial(with_topic, lambda level: (0.8 * level - 0.2).clip(0)),
        counted("rate", matching="qqflu"),
        partial(true_rates, "matches"),
    ),
    "rate of any post": Statistic(
        partial(with_topic, lambda level: 0.01 + 0.02 * level, of_posts=True),
        counted("rate", matching="qqflu"),
        partial(true_rates, "matches"),
    ),
    "mean": Statistic(
        unchanged,
        counted("mean", mean="value"),
        lambda corpus: residents(corpus).group_by("zone").agg(truth=pl.col("value").mean(), of=pl.len()),
    ),
    "trips": Statistic(with_holidays, visited, partial(true_rates, "on_island")),
    "visits": Statistic(with_post_zones, flows(kind="visits"), partial(true_visits, own_zone=False)),
    "own zone": Statistic(with_post_zones, flows(kind="visits"), partial(true_visits, own_zone=True)),
    "visitors": Statistic(
        unchanged, lambda run, corpus: figures(run(hometown.visitors), "share", "zone"), true_visitors
    ),
    "commutes": Statistic(with_post_zones, flows(), true_commutes),
    "moves": Statistic(
        with_movers,
        moved_house,
        lambda corpus: pl.DataFrame({"origin": "(all)", "truth": 0.1, "of": corpus.accounts.height}),
    ),
    "displaced": Statistic(with_storm, displaced, true_displacement),
}
OF_GEOTAGS = [*STATISTICS]
for kind in ("common", "dialect"):
    plant = partial(with_word, kind == "dialect")
    STATISTICS[f"{kind} word"] = Statistic(plant, word_rates, partial(true_rates, "matches"), plantings=10)
for name in ("share", "common word", "dialect word"):
    STATISTICS[f"{name}, saved"] = STATISTICS[name]._replace(is_saved=True)
OF_WORDS = [
    "share",
    "rate",
    "rate of any post",
    "mean",
    *(name for name in STATISTICS if name not in OF_GEOTAGS),
]


class Population(NamedTuple):
    """A corpus, the accounts in each run, the statistics that it can feed, and their options."""

    corpus: KnownCorpus
    sample: int
    statistics: list[str]
    options: dict


def town(rng, people=12_000, sample=1_500):
    made = simulate_town(people, seed=rng.integers(10**6))
    posts = simulate_geotags(made.homes, seed=rng.integers(10**6))
    zones = dict(zip(made.districts["name"], made.outlines, strict=True))
    return Population(KnownCorpus.of(posts, made.homes, zones, rng), sample, OF_GEOTAGS, {})


def checkins(rng):
    """New York's accounts whose home is labelled, by borough. Their weeks are shuffled, so nobody moves."""
    from movement import local_posts, unseen_model

    labels = (pl.read_csv(SHARED / f"data/checkins/nyc_{kind}.csv") for kind in ("homes", "flats"))
    homes = pl.concat(labels).with_columns(pl.col("user").cast(pl.String))
    posts = shuffled(local_posts("checkins/nyc"), "1w").select("user", "local_time", "lat", "lon")
    zones = read_zones("nyc_nta_2010", "borough")
    corpus = KnownCorpus.of(posts.sort("user", "local_time", "lat"), homes, zones, rng)
    statistics = [name for name in OF_GEOTAGS if name != "commutes"]
    return Population(corpus, corpus.accounts.height // 2, statistics, {"model": unseen_model("nyc")})


def of_words(name, homes, zones, rng):
    """Half of the accounts are counted by their posts alone. Times are shuffled, so no month is special."""
    posts = pl.read_parquet(SHARED / f"data/text/{name}.parquet")
    posts = posts if "text" in posts.columns else posts.rename({"bio": "text"}).drop_nulls("text")
    time = (
        pl.col("time").dt.replace_time_zone(None).gather(rng.permutation(posts.height))
        if "time" in posts.columns
        else datetime(2020, 1, 1)
    )
    corpus = KnownCorpus.of(posts.select("user", "^(text|language)$", local_time=time), homes, {}, rng)
    statistics = [*OF_WORDS, *["by month"] * ("time" in posts.columns)]
    return Population(corpus, corpus.accounts.height // 2, statistics, {"by": "areas", "zones": zones})


def reddit(rng):
    """By state. An account's home is taken to be the city of the forum that it keeps to."""
    homes = pl.read_csv(SHARED / "data/text/reddit_homes.csv").drop_nulls("lat")
    return of_words("reddit", homes.rename({"region": "zone"}), "regions", rng)


def swiss(rng):
    """By canton. Each thread stands for an account."""
    homes, zones = pl.read_csv(SHARED / "data/text/swiss_homes.csv"), WorldZones("regions")
    keys = pl.Series(zones.locate(homes["lat"].to_numpy(), homes["lon"].to_numpy()))
    homes = homes.with_columns(
        zone=keys.replace_strict(zones.table["key"], zones.table["zone"], default=None)
    )
    return of_words("swiss", homes, "regions", rng)


def stream(rng):
    """By country, from one post in any language. The truth is the profile, and a label is only a country."""
    profiles = pl.read_parquet(SHARED / "data/text/stream.parquet").select("user", "profile_location")
    found = hometown.find_areas(profiles, min_probability=0.8).drop_nulls("country")
    homes = found.select(pl.col("user").cast(profiles["user"].dtype), lat=None, lon=None, zone="country")
    return of_words("stream", homes, "countries", rng)


def bios(rng):
    """By country, with an account's bio as its one post. The truth is where it geotags."""
    homes = pl.read_csv(SHARED / "data/text/bios_homes.csv")
    return of_words("bios", homes.rename({"country": "zone"}), "countries", rng)


def read_zones(name, by):
    features = json.loads((SHARED / f"data/zones/{name}.geojson").read_text())["features"]
    shapes = {}
    for feature in features:
        shapes.setdefault(feature["properties"][by], []).append(shapely.geometry.shape(feature["geometry"]))
    return {zone: shapely.union_all(shapely.make_valid(parts)) for zone, parts in shapes.items()}


def write_zones(zones, path):
    features = [
        {"type": "Feature", "properties": {"id": name}, "geometry": outline.__geo_interface__}
        for name, outline in zones.items()
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


class Cell(NamedTuple):
    """Bias and width are in the figure's own units, and for a mean in standard deviations of the values."""

    bias: float = np.nan
    coverage: float = np.nan
    width: float = np.nan
    is_useful: bool = False
    refusal: str | None = None
    misplaced: float | None = None
    """For shares by areas: half the summed error of a run, on average."""

    @property
    def passes(self):
        return self.refusal is not None or (self.coverage >= LEAST_COVERAGE and self.is_useful)

    def __str__(self):
        if self.refusal:
            return "refused"
        text = f"{100 * self.bias:.1f}, {self.coverage:.0%}, {100 * self.width:.0f}"
        text += "" if self.misplaced is None else f" ({100 * self.misplaced:.1f})"
        return text if self.passes else f"**{text}**"


def measure_cell(population, distortions, name, *, runs, seed=0):
    """One statistic under some distortions, which are applied in their order."""
    statistic, rng, tables, refusals = STATISTICS[name], np.random.default_rng([seed, 1]), [], []
    part = population.sample / population.corpus.accounts.height
    with tempfile.TemporaryDirectory() as folder:
        for number in range(runs):
            if number < statistic.plantings:
                corpus = statistic.plant(population.corpus, rng)
                for distortion in distortions:
                    corpus = DISTORTIONS[distortion](corpus, rng)
                truth = statistic.truth(corpus).with_columns(planting=number)
                keys = truth.drop("truth", "of", "planting").columns
                write_zones(corpus.zones, zones := Path(folder, "zones.geojson"))
            is_sampled = rng.random(corpus.accounts.height) < part
            sample, options = corpus.accounts.filter(is_sampled), {"zones": zones, **population.options}
            if statistic.is_saved:
                others = corpus.accounts.filter(~is_sampled, "is_labelled")
                options["model"] = run_on(
                    corpus.posts, others, partial(hometown.train, "areas"), known=labels(others)
                )
            elif "by" in options:
                options["known"] = labels(sample.filter("is_labelled"))
            try:
                table = statistic.count(partial(run_on, corpus.posts, sample, **options), corpus)
                tables.append(table.join(truth, on=keys).with_columns(run=number))
            except hometown.InputError as error:
                refusals.append(str(error))
    if not tables:
        return Cell(refusal=refusals[0])
    scored = pl.concat(tables).drop_nulls("low")
    unit = corpus.accounts["value"].std() if name == "mean" else 1
    errors = scored.group_by(*keys, "planting").agg(error=(pl.col("found") - pl.col("truth")).mean())
    coverage = scored.select(pl.col("truth").is_between(pl.col("low") - 1e-9, pl.col("high") + 1e-9).mean())
    widths, accounts = (scored["high"] - scored["low"]).to_numpy() / unit, part * scored["of"].to_numpy()
    low, high = wilson_interval(scored["truth"].clip(0, 1) * accounts, accounts)
    plain = 2 * Z_95 / accounts**0.5 if name == "mean" else high - low
    bias, is_useful = (errors["error"].abs().mean() or 0) / unit, np.median(widths / plain) <= MOST_WIDENING
    cell = Cell(bias, coverage.item(), np.median(widths), is_useful)
    if not name.startswith("share") or "by" not in population.options:
        return cell
    # The zones that are too small to score count as one.
    error = pl.col("found") - pl.col("truth")
    return cell._replace(
        misplaced=scored.group_by("run").agg(sum=error.abs().sum() + error.sum().abs())["sum"].mean() / 2
    )


def labels(accounts):
    return (
        accounts.select("user", "lat", "lon")
        if accounts["lat"].count()
        else accounts.select("user", country="zone")
    )


def run_on(posts, accounts, function, **options):
    """Call a function on the posts of some accounts, which hold nothing of the truth but the value."""
    posts = posts.join(accounts["user", "value"], on="user", maintain_order="left")
    columns = ["user", "^(lat|lon|text|language)$", *(["value"] if "mean" in options else [])]
    # A planted topic is the same few letters again and again, as a bot's posts are.
    return function(posts.select(*columns, time="local_time"), times="local", keep_feeds=True, **options)


def applies(distortion, population, statistic):
    if distortion in OF_VALUES:
        return statistic == "mean"
    if (distortion, statistic) == ("crop_to_box", "trips"):  # the island is outside the box
        return False
    if distortion in OF_TIME and population.corpus.posts["local_time"].n_unique() == 1:
        return False
    has_points = "lat" in population.corpus.posts.columns
    return distortion not in (OF_LABELS if has_points else OF_POINTS)


def main():
    populations = {make.__name__: make for make in (town, checkins, reddit, swiss, stream, bios)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="*", default=[*populations], help=", ".join(populations))
    parser.add_argument("--distortion", nargs="+", help=", ".join(["none", *DISTORTIONS]))
    parser.add_argument("--statistic", nargs="+", choices=STATISTICS, default=[*STATISTICS])
    parser.add_argument("--pairs", type=int, default=4, help="how many random pairs of distortions to add")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.getLogger("hometown").setLevel(logging.ERROR)
    for name in arguments.corpus:
        rng = np.random.default_rng(arguments.seed)
        population = populations[name](rng)
        columns = [one for one in population.statistics if one in arguments.statistic]
        alone = [one for one in DISTORTIONS if any(applies(one, population, column) for column in columns)]
        pairs = rng.permutation(list(itertools.combinations(alone, 2)))[: arguments.pairs]
        rows = arguments.distortion or ["none", *alone, *map("+".join, pairs)]
        refusals = {}

        def cells(row, population=population, columns=columns, refusals=refusals):
            distortions = [] if row == "none" else row.split("+")
            for column in columns:
                if not all(applies(one, population, column) for one in distortions):
                    yield ""
                    continue
                cell = measure_cell(population, distortions, column, runs=arguments.runs, seed=arguments.seed)
                if cell.refusal:
                    refusals.setdefault(row, cell.refusal)
                yield cell

        print_table(
            [name, *columns], ([row.replace("_", " ").replace("+", " + "), *cells(row)] for row in rows)
        )
        print("".join(f"Refused, {row}: {cause}\n" for row, cause in refusals.items()))


if __name__ == "__main__":
    main()
