"""`flows`, `visitors` and `displacement`: where people work, go and flee, ready to publish."""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import Annotated, Any, Literal, Unpack

from hometown.api.count import (
    CountOutput,
    choose_zones,
    make_request,
    parse_day,
    published,
    spare_inputs,
    visit_days,
)
from hometown.api.keywords import public
from hometown.core.errors import OptionError
from hometown.core.files import TABLE_SUFFIXES
from hometown.core.frames import like_source
from hometown.core.messages import note
from hometown.core.models import ModelSource, load_model
from hometown.core.options import FilePath, OneSource, ReadOptions, Source, Written
from hometown.counts.locators import ByHomes, Locator, choose_locator
from hometown.counts.periods import SPANS
from hometown.counts.statistics.commuting import count_commutes
from hometown.counts.statistics.displacement import PERIOD_DAYS, count_displaced
from hometown.counts.statistics.evacuation import count_evacuees
from hometown.counts.statistics.moves import count_moves
from hometown.counts.statistics.visitors import count_visitors
from hometown.counts.statistics.visits import count_visits
from hometown.report.outputs import FIGURES, PAGES

MovementOutput = Annotated[FilePath, Written((*TABLE_SUFFIXES, *FIGURES, ".html"))]

_USUAL_KM, _LEAST_KM = 5, 0.25
_KINDS = ("work", "visits", "moves", "evacuation")
# The options that only some kinds of flow take.
_TAKEN_BY = {
    "--destinations": ("visits", "evacuation"),
    "--destination-id": ("visits", "evacuation"),
    "--visited-from": ("visits",),
    "--visited-to": ("visits",),
    "`--by areas`": ("visits",),
    "--event": ("moves", "evacuation"),
    "--until": ("evacuation",),
    "--km": ("evacuation",),
    "--work-model": ("work",),
    "--homes": ("work", "visits", "evacuation"),
}


@public()
def flows(
    source: Source,
    *,
    zones: OneSource,
    output: MovementOutput | None = None,
    report: Annotated[FilePath, Written(PAGES)] | None = None,
    title: str | None = None,
    kind: Literal["work", "visits", "moves", "evacuation"] = "work",
    destinations: OneSource | None = None,
    destination_id: str | None = None,
    visited_start: str | date | None = None,
    visited_end: str | date | None = None,
    event: str | date | None = None,
    until: str | date | None = None,
    km: float | None = None,
    margins: bool = False,
    by: Literal["homes", "areas"] = "homes",
    method: str | None = None,
    model: ModelSource | None = None,
    work_model: ModelSource | None = None,
    homes: OneSource | None = None,
    zone_id: str | None = None,
    only: OneSource | None = None,
    all_authors: bool = False,
    min_count: float = 5,
    known: OneSource | None = None,
    weather: Source | None = None,
    stations: OneSource | None = None,
    **reading: Unpack[ReadOptions],
) -> Any:
    """From home zones to where the accounts work, visit, move or flee, with 95% intervals; safe to publish.

    Args:
        source: Posts: files, folders, globs or tables.
        zones: A GeoJSON, GeoPackage or Shapefile, a GeoDataFrame, or h3:N for hexagons.
        output: A file for the table (.csv, .parquet) or the figure (.png, .svg, .pdf).
        report: Also write a self-contained HTML page.
        title: The heading of the figure and the report.
        kind: Commuting, visits to places, moves of house, or an evacuation.
        destinations: For visits or an evacuation: places in any form that zones take. By default, the zones.
        destination_id: The property that names destinations. Features that share a value are merged.
        visited_start: For visits: the first day on which a post counts.
        visited_end: The last such day.
        event: For moves or an evacuation: the first day of the time after, such as 2020-03-15.
        until: For an evacuation: its last day. By default, it lasts four weeks.
        km: For an evacuation: how far from home an account must be to be away. By default, 5.
        margins: Add rows of totals, with (all) at one end. For moves or an evacuation, also all who (moved).
        by: For visits: place homes from geotags, or areas from all evidence.
        method: Any method of finding homes or areas, such as night. A rule's answers are taken as certain.
        model: A trained model of homes or areas.
        work_model: For work: a trained model of work places, in place of the bundled one.
        homes: Homes found elsewhere, as a table of user, lat, lon.
        zone_id: The property that names zones. Features that share a value are merged.
        only: Count these accounts: a list of ids, a table with a user column, or a table of nationals.
        all_authors: Also count the collected accounts that lack a timeline.
        min_count: Round counts to a multiple of this, and withhold smaller ones. 0 is exact, and private.
        known: By areas: labels to train on, as a table of user with lat and lon, region or country.
        weather: By areas: weather records.
        stations: By areas: their stations.

    Returns:
        A row for each pair that can be shown: `origin`, `destination`, `accounts`, and their `share` of the
        origin's accounts, between `share_low` and `share_high`. Visits add `visitor_share`, which is of the
        destination's visitors, and its interval.

    Example:
        >>> table = hometown.flows("posts.parquet", zones="zones.geojson")
        >>> table.columns
        ['origin', 'destination', 'accounts', 'share', 'share_low', 'share_high']
        >>> table["origin"][0]
        'University'
    """
    given = (
        destinations,
        destination_id,
        visited_start,
        visited_end,
        by == "areas" or None,
        event,
        until,
        km,
        work_model,
        homes,
    )
    _check_kind(kind, dict(zip(_TAKEN_BY, given, strict=True)))
    first_day, last_day = visit_days(visited_start, visited_end)
    spare_inputs([output, report], source, [zones, destinations], None)
    locator = choose_locator(
        reading,
        by=by,
        method=method,
        model=model,
        homes=homes,
        known=known,
        weather=weather,
        stations=stations,
    )
    encoding, day = reading.get("encoding"), parse_day(event, "--event")
    opened = choose_zones(zones, zone_id, encoding=encoding)
    places = None if destinations is None else choose_zones(destinations, destination_id, encoding=encoding)
    locator = _taking_tags(locator) if kind == "evacuation" else locator
    request = make_request(source, opened, locator, min_count, only, all_authors, title, reading)
    if kind == "evacuation":
        first, last = _event_days(event, until, km := _USUAL_KM if km is None else km)
        publication = count_evacuees(
            request, event=first, until=last, km=km, places=places, with_margins=margins
        )
    elif day:
        publication = count_moves(request, event=day, with_margins=margins)
    elif kind == "visits":
        publication = count_visits(
            request, places=places, first_day=first_day, last_day=last_day, with_margins=margins
        )
    else:
        loaded = None if work_model is None else load_model(work_model, kind="work")
        publication = count_commutes(request, work_model=loaded, with_margins=margins)
    return like_source(published(publication, output, report, tell=note), source)


@public()
def visitors(
    source: Source,
    *,
    zones: OneSource,
    output: CountOutput | None = None,
    report: Annotated[FilePath, Written(PAGES)] | None = None,
    title: str | None = None,
    per: Literal["month", "quarter", "year"] | None = None,
    model: ModelSource | None = None,
    homes: OneSource | None = None,
    zone_id: str | None = None,
    only: OneSource | None = None,
    all_authors: bool = False,
    min_count: float = 5,
    **reading: Unpack[ReadOptions],
) -> Any:
    """The accounts seen in each zone, their days there, and the share who live elsewhere; safe to publish.

    Args:
        source: Posts with points or place tags: files, folders, globs or tables.
        zones: A boundary file or GeoDataFrame, h3:N for hexagons, countries, regions, or as in regions:US.
        output: A file for the table (.csv, .parquet, .geojson) or the map (.png, .svg, .pdf).
        report: Also write a self-contained HTML page.
        title: The heading of the figure and the report.
        per: Count each period of this length apart.
        model: A model trained on known homes.
        homes: Homes found elsewhere, as a table of user, lat, lon.
        zone_id: The property that names zones. Features that share a value are merged.
        only: Count these accounts: a list of ids, a table with a user column, or a table of nationals.
        all_authors: Also count the collected accounts that lack a timeline.
        min_count: Round counts to a multiple of this, and withhold smaller ones. 0 is exact, and private.

    Returns:
        A row for each `zone` and `period` that can be shown: the `accounts` seen there, their `account_days`,
        and the `share` of them that lives outside all the zones, between `share_low` and `share_high`.
        Without `per`, the period is `all`.

    Example:
        >>> table = hometown.visitors("posts.parquet", zones="zones.geojson")
        >>> table.columns
        ['zone', 'period', 'accounts', 'account_days', 'share', 'share_low', 'share_high']
    """
    if per not in (None, *SPANS):
        raise OptionError(f"--per must be one of {', '.join(SPANS)}.")
    spare_inputs([output, report], source, [zones], None)
    locator = choose_locator(reading, model=model, homes=homes)
    locator = replace(locator, is_inside_or_out=True) if isinstance(locator, ByHomes) else locator
    opened = choose_zones(zones, zone_id, encoding=reading.get("encoding"))
    request = make_request(source, opened, locator, min_count, only, all_authors, title, reading)
    return like_source(
        published(count_visitors(request, per=per), output, report, tell=note).drop("key"), source
    )


@public()
def displacement(
    source: Source,
    *,
    zones: OneSource,
    event: str | date,
    output: MovementOutput | None = None,
    report: Annotated[FilePath, Written(PAGES)] | None = None,
    title: str | None = None,
    per: Literal["day", "week", "event"] = "day",
    until: str | date | None = None,
    km: float = _USUAL_KM,
    method: str | None = None,
    model: ModelSource | None = None,
    homes: OneSource | None = None,
    zone_id: str | None = None,
    only: OneSource | None = None,
    all_authors: bool = False,
    min_count: float = 5,
    **reading: Unpack[ReadOptions],
) -> Any:
    """The part of each zone's accounts that an event took from home, with 95% intervals; safe to publish.

    Args:
        source: Posts with points or place tags, from a week or more before the event on.
        zones: A GeoJSON, GeoPackage or Shapefile, a GeoDataFrame, or h3:N for hexagons.
        event: The first day on which people may have left, such as 2012-10-28. Earlier posts fix the homes.
        output: A file for the table (.csv, .parquet) or the figure (.png, .svg, .pdf).
        report: Also write a self-contained HTML page.
        title: The heading of the figure and the report.
        per: The length of a period. Weeks start on the event's day of the week. The event as one period
            gives the part that ever left.
        until: The last day to follow the accounts. The event as one period lasts four weeks by default.
        km: An account is away if all its posts of a day are further than this from home.
        method: Any method of finding homes, such as night. A rule's answers are taken as certain.
        model: A model trained on known homes.
        homes: The homes before the event, if they were found elsewhere, as a table of user, lat, lon.
        zone_id: The property that names zones. Features that share a value are merged.
        only: Count these accounts: a list of ids, a table with a user column, or a table of nationals.
        all_authors: Also count the collected accounts that lack a timeline.
        min_count: Round counts to a multiple of this, and withhold smaller ones. 0 is exact, and private.

    Returns:
        A row for each `zone` and `period` that can be shown. `displaced`, between `displaced_low` and
        `displaced_high`, is the part of the cohort that is away because of the event. It follows from the
        `share` of the `accounts` seen that was away, and their `usual_share`. The zone `(all)` is the whole
        cohort. For the event as one period, `left_on`, `back_on` and `km` are those of the middle leaver, and
        `difference` compares each zone with the rest.

    Example:
        >>> table = hometown.displacement("posts.parquet", zones="zones.geojson", event="2016-06-01")
        >>> table.columns[-4:]
        ['usual_share', 'displaced', 'displaced_low', 'displaced_high']
        >>> table["zone"][0]
        '(all)'
    """
    if per not in PERIOD_DAYS:
        raise OptionError(f"--per must be one of {', '.join(PERIOD_DAYS)}.")
    first, last = _event_days(event, until, km)
    spare_inputs([output, report], source, [zones], None)
    locator = _taking_tags(choose_locator(reading, method=method, model=model, homes=homes))
    opened = choose_zones(zones, zone_id, encoding=reading.get("encoding"))
    request = make_request(source, opened, locator, min_count, only, all_authors, title, reading)
    publication = count_displaced(request, event=first, until=last, per=per, km=km)
    return like_source(published(publication, output, report, tell=note), source)


def _event_days(event: str | date | None, until: str | date | None, km: float) -> tuple[date, date | None]:
    if not _LEAST_KM <= km < math.inf:
        raise OptionError(f"--km must be at least {_LEAST_KM}, since geotags at one home lie that far apart.")
    if (first := parse_day(event, "--event")) is None:
        raise OptionError("--event needs a day, such as 2012-10-28.")
    if (last := parse_day(until, "--until")) and last < first:
        raise OptionError(f"--until {last} is before --event {first}.")
    return first, last


def _taking_tags(locator: Locator) -> Locator:
    return replace(locator, takes_tags=True) if isinstance(locator, ByHomes) else locator


def _check_kind(kind: str, options: Mapping[str, object]) -> None:
    if kind not in _KINDS:
        raise OptionError(f"--kind must be one of {', '.join(_KINDS)}.")
    for option, value in options.items():
        if value is not None and kind not in _TAKEN_BY[option]:
            kinds = " or ".join(f"`--kind {taker}`" for taker in _TAKEN_BY[option])
            raise OptionError(f"{option} goes with {kinds}.")
    if kind in _TAKEN_BY["--event"] and options["--event"] is None:
        raise OptionError(f"`--kind {kind}` needs --event, the day that parts before from after.")
    if options["--destination-id"] is not None and options["--destinations"] is None:
        raise OptionError("--destination-id goes with --destinations. --zone-id names the zones.")
