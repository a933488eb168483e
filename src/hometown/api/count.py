"""`count`, from posts to a publishable table, map and report; and the two private steps that it rests on."""

import re
from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Unpack, cast

import polars as pl

from hometown.api.keywords import public
from hometown.areas.gazetteer.zones import WorldZones
from hometown.core.errors import InputError, OptionError
from hometown.core.files import check_output
from hometown.core.frames import is_path, like_source
from hometown.core.messages import finding, warn
from hometown.core.models import ModelSource, load_model
from hometown.core.options import FilePath, OneSource, ReadOptions, Source, Written
from hometown.counts.assignment import OF_ACCOUNT, Assignment
from hometown.counts.census import census_file, census_property, read_census
from hometown.counts.destinations import Destinations
from hometown.counts.locators import ByAreas, ByHomes, GivenHomes, Locator, choose_evidence, choose_locator
from hometown.counts.periods import SPANS
from hometown.counts.publisher import Publisher
from hometown.counts.run import Request, read_members, with_labels
from hometown.counts.statistics.residents import Question, count_residents
from hometown.counts.topics import Topic
from hometown.homes.method import FIELDS, HomeData, HomeMethod, require_exact_points
from hometown.homes.task import HomesTask
from hometown.io.posts.authors import author_lists
from hometown.io.posts.corpus import open_corpus
from hometown.io.zones import Zones, open_zones
from hometown.io.zones.files import split_layer
from hometown.report.outputs import OUTPUTS, PAGES, publish, write_report
from hometown.report.publication import Publication

CountOutput = Annotated[FilePath, Written(OUTPUTS)]


@public()
def count(
    source: Source,
    *,
    zones: OneSource,
    output: CountOutput | None = None,
    report: Annotated[FilePath, Written(PAGES)] | None = None,
    title: str | None = None,
    by: Literal["homes", "areas"] | None = None,
    method: str | None = None,
    model: ModelSource | None = None,
    homes: OneSource | None = None,
    zone_id: str | None = None,
    population: OneSource | None = None,
    matching: str | re.Pattern[str] | None = None,
    mean: str | None = None,
    visited: OneSource | None = None,
    visited_start: str | date | None = None,
    visited_end: str | date | None = None,
    only: OneSource | None = None,
    all_authors: bool = False,
    per: Literal["month", "quarter", "year"] | None = None,
    min_count: float = 5,
    known: OneSource | None = None,
    weather: Source | None = None,
    stations: OneSource | None = None,
    **reading: Unpack[ReadOptions],
) -> Any:
    """How many accounts live in each zone, a group's rate or a mean, with 95% intervals; safe to publish.

    Args:
        source: Posts: files, folders, globs or tables.
        zones: A boundary file or GeoDataFrame, h3:N for hexagons, countries, regions, or as in regions:US.
        output: A file for the table (.csv, .parquet, .geojson) or the map (.png, .svg, .pdf).
        report: Also write a self-contained HTML page.
        title: The heading of the map and the report.
        by: Count homes from geotags, or areas from all evidence. By default, areas if the zones are as
            wide as towns and most posts have no exact point.
        method: Any method of finding homes or areas, such as night. A rule's answers are taken as certain.
        model: A trained model, in place of the bundled one or of fitting to the posts.
        homes: Homes found elsewhere, as a table of user, lat, lon.
        zone_id: The property that names zones. Features that share a value are merged.
        population: The census: a property of the zones, or a table, which is joined on their ids or names.
            FILE:CHOICE picks a sheet, column, year or category.
        matching: Count the accounts with a post that matches this regular expression, however it was typed.
        mean: A numeric column of the posts to average by zone. Each account counts once.
        visited: Count the accounts that posted in this region: polygons, or a box as W,S,E,N.
        visited_start: The first day on which a post there counts.
        visited_end: The last such day.
        only: Count these accounts: a list of ids, a table with a user column, or a table of nationals.
        all_authors: Also count the collected accounts that lack a timeline.
        per: Count each period's accounts. One changes zone only if its posts show a move.
        min_count: Round counts to a multiple of this, and withhold smaller ones. 0 is exact, and private.
        known: By areas: labels to train on, as a table of user with lat and lon, region or country.
        weather: By areas: weather records.
        stations: By areas: their stations.

    Returns:
        A row for each zone that can be shown: `zone`, `accounts`, `share`, `share_low`, `share_high`, and the
        columns that the options add. It is a GeoDataFrame if the zones were one.

    Example:
        >>> table = hometown.count("posts.parquet", zones="zones.geojson")
        >>> table.columns
        ['zone', 'accounts', 'share', 'share_low', 'share_high']
        >>> table["zone"][0]
        'University'
    """
    if per not in (None, *SPANS):
        raise OptionError(f"--per must be one of {', '.join(SPANS)}.")
    if mean in ("user", "lat", "lon"):
        raise InputError(f"--mean cannot be {mean}, which would tell who or where the accounts are.")
    if visited is None and (visited_start or visited_end):
        raise InputError("--visited-from and --visited-to need a --visited region.")
    spare_inputs([output, report], source, [zones, visited], population)
    days = visit_days(visited_start, visited_end)
    topic, encoding = None if matching is None else Topic.of(matching), reading.get("encoding")
    opened = choose_zones(zones, zone_id, census_property(population), encoding=encoding)
    locator = _locator(source, opened, reading, by, method, model, homes, known, weather, stations)
    question = Question(
        make_request(source, opened, locator, min_count, only, all_authors, title, reading),
        visit=None if visited is None else Destinations.of_region(visited, *days, encoding=encoding),
        topic=topic,
        mean=mean,
        census=read_census(opened, population, reading),
        per=per,
    )
    table = published(count_residents(question), output, report, tell=finding)
    if is_path(zones):
        return like_source(table.drop("key"), source)
    return _with_geometry(table, opened, zones.crs)


@public()
def find_places(
    source: Source,
    *,
    method: str | None = None,
    model: ModelSource | None = None,
    **reading: Unpack[ReadOptions],
) -> Any:
    """Every candidate for each account's home, with its probability. The table is private.

    Args:
        source: Posts with exact coordinates: files, folders, globs or tables.
        method: Any method of `find_homes`. Only the default gives more than one place an account.
        model: A model trained on known homes.

    Returns:
        `user`, `lat`, `lon` and `probability`, with each account's likeliest place first. Negligible places
        are left out. The default method adds the account's `resident_probability` and its number of `visits`.
        What its places lack of the first is the probability that it lives here and never posts from home.

    Example:
        >>> places = hometown.find_places("posts.parquet")
        >>> places.columns
        ['user', 'lat', 'lon', 'probability', 'resident_probability', 'visits']
        >>> places.height > places["user"].n_unique()
        True
    """
    choice = HomesTask.choose_ready(method, model, {})
    with open_corpus(source, FIELDS, reading, integer_users=True, kernels=ByHomes(choice).kernels) as corpus:
        require_exact_points(corpus)
        data = HomeData(corpus.posts)
        places = cast(HomeMethod, choice.load(data)).estimate(data).places
    places = places.select(
        pl.col("user").cast(pl.String), pl.col("lat", "lon").round(6), "probability", OF_ACCOUNT
    )
    return like_source(places.sort("user", "probability", "lat", descending=[False, True, False]), source)


@public()
def assign_zones(
    source: Source,
    zones: OneSource,
    *,
    zone_id: str | None = None,
    by: Literal["homes", "areas"] | None = None,
    method: str | None = None,
    model: ModelSource | None = None,
    known: OneSource | None = None,
    weather: Source | None = None,
    stations: OneSource | None = None,
    **reading: Unpack[ReadOptions],
) -> Any:
    """Each account's probability of living in each zone: what `count` sums. The table is private.

    Args:
        source: Posts, or a table from `find_places` or `find_homes`.
        zones: A boundary file or GeoDataFrame, h3:N for hexagons, countries, regions, or as in regions:US.
        zone_id: The property that names zones. Features that share a value are merged.
        by: Use homes from geotags, or areas from all evidence. By default, chosen as by `count`.
        method: Any method of finding homes or areas.
        model: A trained model.
        known: By areas: labels to train on, as a table of user with lat and lon, region or country.
        weather: By areas: weather records.
        stations: By areas: their stations.

    Returns:
        `user`, `zone` and `probability`, with each account's likeliest zone first. The zone `(outside)` is
        everywhere else. The probability that a home is at none of an account's places is spread over the
        zones as its city's homes are; past 20 million rows, over a sample of them that biases no sum.

    Example:
        >>> assigned = hometown.assign_zones("posts.parquet", zones="zones.geojson")
        >>> assigned.columns
        ['user', 'zone', 'probability']
        >>> round(assigned["probability"].sum()) == assigned["user"].n_unique()
        True
    """
    are_homes = "probability" in getattr(source, "columns", ()) and "time" not in source.columns
    given = source if are_homes else None
    opened = choose_zones(zones, zone_id, encoding=reading.get("encoding"))
    locator = _locator(source, opened, reading, by, method, model, given, known, weather, stations)
    if isinstance(locator, GivenHomes):
        places = locator.locate_all(opened)
    else:
        with open_corpus(
            source, locator.fields, reading, lone_profiles=isinstance(locator, ByAreas)
        ) as corpus:
            locator.check(corpus)
            places = locator.locate(corpus, opened).places
    assigned = Assignment.of(places, by_city=locator.by_city).written_out()
    table = with_labels(assigned, opened, "zone").select("user", "zone", "probability")
    return like_source(table.sort("user", "probability", "zone", descending=[False, True, False]), source)


def _locator(
    source: Source,
    zones: Zones,
    reading: ReadOptions,
    by: str | None,
    method: str | None,
    model: ModelSource | None,
    homes: Source | None,
    known: Source | None,
    weather: Source | None,
    stations: Source | None,
) -> Locator:
    if by is None:
        model = None if model is None else load_model(model)
        by = choose_evidence(
            source,
            zones,
            reading,
            method=method,
            model=model,
            homes=homes,
            for_areas=(known, weather, stations),
        )
    return choose_locator(
        reading,
        by=by,
        method=method,
        model=model,
        homes=homes,
        known=known,
        weather=weather,
        stations=stations,
    )


def make_request(
    source: Source,
    zones: Zones,
    locator: Locator,
    min_count: float,
    only: Source,
    all_authors: bool,
    title: str | None,
    reading: ReadOptions,
) -> Request:
    """The options that all statistics share, checked before any work."""
    members = None if only is None else read_members(only, reading)
    return Request(source, zones, locator, Publisher(min_count), reading, members, all_authors, title)


def published(
    publication: Publication, output: FilePath | None, report: FilePath | None, *, tell: Callable[[str], None]
) -> pl.DataFrame:
    """Tell the findings, write the files, and give the table."""
    for sentence in publication.findings:
        tell(sentence)
    if publication.advice:
        warn(publication.advice)
    if output:
        publish(publication, Path(output))
    if report:
        write_report(publication, Path(report))
    return publication.table


def choose_zones(
    zones: Source, zone_id: str | None, population: str | None = None, *, encoding: str | None = None
) -> Zones:
    """The zones that the options name."""
    if isinstance(zones, str) and not split_layer(zones)[0].is_file() and (world := WorldZones.parse(zones)):
        if zone_id:
            raise InputError(f"{world.level} are named by their ISO 3166 codes, so leave out --zone-id.")
        return world
    return open_zones(zones, zone_id=zone_id, population=population, encoding=encoding)


def parse_day(day: str | date | None, option: str) -> date | None:
    """The day that an option names."""
    try:
        return None if day is None else datetime.fromisoformat(str(day).strip()).date()
    except ValueError:
        raise InputError(f"{option} cannot be {day}: write the day as 2016-06-30.") from None


def visit_days(start: str | date | None, end: str | date | None) -> tuple[date | None, date | None]:
    """The first and last day on which a post counts as a visit."""
    first, last = parse_day(start, "--visited-from"), parse_day(end, "--visited-to")
    if first and last and first > last:
        raise InputError("--visited-from is after --visited-to.")
    return first, last


def spare_inputs(
    outputs: list[FilePath | None], source: Source, layered: list[Source], population: Source
) -> None:
    """Refuse to overwrite the inputs that no option names by their plain path."""
    files = [split_layer(name)[0] for name in layered if is_path(name)]
    files += (census_file(population) or ())[:1]
    for path in filter(None, outputs):
        check_output(path, inputs=[*author_lists(source), *filter(Path.exists, files)])


def _with_geometry(table: pl.DataFrame, zones: Zones, crs: Any) -> Any:
    """A GeoDataFrame in the caller's coordinate system. The rows that are not zones have no geometry."""
    import geopandas

    keys = table["key"].drop_nulls().unique()
    outlines = dict(zip(keys, zones.outlines(keys.to_numpy()), strict=True))
    shapes = geopandas.GeoSeries([outlines.get(key) for key in table["key"]], crs=crs and 4326)
    return geopandas.GeoDataFrame(
        table.drop("key").to_pandas(), geometry=shapes.to_crs(crs) if crs else shapes
    )
