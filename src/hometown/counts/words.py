"""The sentences that every statistic's methods paragraph shares. No path is given, only file names."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

from hometown.counts.locators import ByAreas, ByHomes, GivenHomes, Locator
from hometown.counts.publisher import FEWEST_STEPS
from hometown.counts.run import Run
from hometown.io.zones import Polygons, Zones
from hometown.io.zones.hexagons import Hexagons
from hometown.report.publication import Stage
from hometown.report.tables import interval, percent, whole

CAVEAT = "Intervals do not cover who chooses to post: accounts are not a random sample of residents."
# What `areas` can use, by the fields that a corpus must have for it.
_EVIDENCE = {
    "geotags": ("lat", "place_west", "place_name"),
    "profiles": ("profile_location", "bio", "flair"),
    "communities": ("community",),
    "languages": ("language", "text"),
    "words": ("text",),
    "ties": ("mentions", "reply_to", "followed"),
}


def methods_paragraph(
    run: Run, posts: Sequence[Stage], accounts: Sequence[Stage], own: Sequence[str], *, is_scaled: bool = True
) -> str:
    """The method, versions, the run's own numbers and every setting that bears on the result.

    Args:
        run: What was asked and read.
        posts: The stages of the posts.
        accounts: Those of the accounts.
        own: The statistic's sentences.
        is_scaled: Whether homes stood for the accounts whose homes do not show.
    """
    request, min_count = run.request, run.request.publisher.min_count

    def size(stage: Stage) -> str:
        return f"fewer than {min_count:g}" if stage.size is None else whole(stage.size)

    first, *later = accounts
    stages = _listed(
        f"{size(stage)} were {stage.label.lower()}" + f" ({stage.remark})" * bool(stage.remark)
        for stage in later
    )
    sentences = [
        *_corpus_sentences(run, posts),
        *_locating_sentences(request.locator, run.corpus.filled, is_scaled),
        f"Of {size(first)} {first.label[0].lower()}{first.label[1:]}, {stages}.",
        _zoning_sentence(request.zones),
        *own,
        "The 95% intervals are Wilson intervals, widened by the variance that uncertain homes add, which was "
        "taken from replicates over random groups of accounts under a perturbed model. They do not cover who "
        "chooses to post.",
        _disclosure_sentence(min_count),
    ]
    return " ".join(sentences)


def _listed(parts: Iterable[str]) -> str:
    *early, last = parts
    return f"{', '.join(early)} and {last}" if early else last


def dates(first: object, last: object) -> str:
    """As in " from 2016-01-01 through 2016-06-30", with either end left out if it is not given."""
    return (f" from {first}" if first else "") + (f" through {last}" if last else "")


def share_in_words(row: Mapping[str, Any], share: str = "share") -> str:
    """A published share with its interval, or the interval alone."""
    bounds = interval(row[f"{share}_low"], row[f"{share}_high"])
    return (
        f"{bounds} (95% interval)" if row[share] is None else f"{percent(row[share])} (95% interval {bounds})"
    )


def _disclosure_sentence(min_count: float) -> str:
    """How the figures were protected."""
    if not min_count:
        return "Counts are exact and nothing was withheld, so these figures are private."
    return (
        f"Counts were rounded to multiples of {min_count:g}, and shares and rates were worked out from the "
        f"rounded counts, with intervals widened to match. Cells for which fewer than {min_count:g} accounts "
        f"gave evidence were withheld, and a share of fewer than {FEWEST_STEPS * min_count:g} accounts was "
        "given only as an interval."
    )


def _corpus_sentences(run: Run, posts: Sequence[Stage]) -> list[str]:
    """Which posts were used, and how they were read."""
    (read, *kept), reading = posts, run.request.reading
    when = dates(reading.get("start"), reading.get("end"))
    reasons = "; ".join(stage.remark for stage in kept if stage.remark)
    sentences = [
        f"Of {whole(read.size)} rows read, we used {whole(kept[-1].size)} posts{when}"
        + (f" ({reasons})." if reasons else ".")
    ]
    if times := reading.get("times"):
        sentences.append(f"Times without a zone were read as {'UTC' if times == 'utc' else times} time.")
    if reading.get("bot_apps"):
        sentences.append("Bots were identified by our own list of apps.")
    if run.whole_timelines_only:
        sentences.append("Accounts whose timelines had not been collected were left out.")
    return sentences


def _locating_sentences(locator: Locator, filled: Mapping[str, int], is_scaled: bool) -> list[str]:
    """How the homes were found, and with which versions."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("Polars", "NumPy", "Shapely"))
    tool = f"Hometown {version('hometown')} (Python {platform.python_version()}, {libraries})"
    if isinstance(locator, GivenHomes):
        return [f"We took each account's home from {locator.name}, and counted them with {tool}."]
    if isinstance(locator, ByAreas):
        kinds = [kind for kind, fields in _EVIDENCE.items() if any(filled[name] for name in fields)]
        given = _listed([*kinds, *["weather records"] * (locator.weather is not None)] or ["known homes"])
        what = "home area"
        default = f"the method “{locator.method}”" if locator.method else f"its default method on {given}"
    else:
        method = locator.choice.method
        what, default = "home place", "the bundled model" if method.learns else f"the rule “{method.name}”"
    model = f"a separately trained model (method “{locator.model.method}”)" if locator.model else default
    sentences = [f"We estimated each account's {what} with {tool}, using {model}."]
    if isinstance(locator, ByAreas) and (locator.model.method if locator.model else locator.method) in (
        None,
        "default",
    ):
        sentences.append(
            "Where their posts allowed it, the mix of places among the accounts with no label was estimated "
            "from those posts, and not taken from the labels."
        )
    if isinstance(locator, ByHomes) and locator.choice.method.learns:
        sentences.append(
            "Each place's odds were adjusted for how often other places near it were homes"
            + ", each account had a probability of living outside the area that the posts cover" * is_scaled
            + ", and each city's homes were scaled up to its resident accounts" * is_scaled
            + "."
        )
    return sentences


def _zoning_sentence(zones: Zones) -> str:
    """Which zones were used."""
    if isinstance(zones, Hexagons):
        return f"Zones were H3 cells of resolution {zones.resolution}."
    if not isinstance(zones, Polygons):
        return "Zones were the countries or regions of GeoNames, with outlines based on Natural Earth's."
    merged = f", by “{zones.id_property}”" if zones.id_property else ""
    return (
        f"We used {zones.table.height:,} zones ({zones.source}{merged}); a place up to "
        f"{round(zones.reach_m, -1):,.0f} m outside them went to the nearest."
    )
