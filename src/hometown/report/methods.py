"""What was counted and how, in words to paste into a paper. No path is given, only file names."""

import platform
from importlib.metadata import version

from hometown.core.options import ReadOptions
from hometown.counts.aggregate import FEWEST_STEPS
from hometown.counts.counting import CountResult
from hometown.counts.estimators import ByAreas, ByHomes, Estimator, GivenHomes
from hometown.counts.funnel import Stage
from hometown.counts.plan import CountPlan
from hometown.io.zones import Polygons, Zones
from hometown.io.zones.hexagons import Hexagons
from hometown.report.wording import whole

CAVEAT = "Intervals do not cover who chooses to post: accounts are not a random sample of residents."
_EVIDENCE = {ByHomes: "geotagged posts", ByAreas: "posts and profiles", GivenHomes: "given homes"}


def headline(plan: CountPlan) -> str:
    """The default title."""
    if plan.mean:
        what = f"Mean {plan.mean}, by where the accounts live"
    elif plan.topic:
        what = f"Who posted “{plan.topic.pattern}”, by where they live"
    else:
        who = "visitors" if plan.visit else "selected accounts" if plan.grouped else "accounts"
        what = f"Where the {who} live"
    return what + (f", {plan.per} by {plan.per}" if plan.per else "")


def subtitle(result: CountResult) -> str:
    """What the map's measure is."""
    plan, who = result.plan, result.group_name or "accounts"
    counted = "" if plan.per else f"{whole(result.counts[0].funnel[-1].size)} "
    what = {
        "share": f"Share of {counted}{who}, by zone of residence",
        "rate": f"{who.capitalize()[0]}{who[1:]}, as a share of each zone's accounts",
        "mean": f"Mean {plan.mean} of {who}, by zone of residence",
    }[result.measure]
    return f"{what}, estimated from {_EVIDENCE[type(plan.estimator)]}{_dates(plan.reading)}"


def _dates(reading: ReadOptions) -> str:
    first, last = reading.get("start"), reading.get("end")
    return (f" from {first}" if first else "") + (f" through {last}" if last else "")


def methods_paragraph(result: CountResult) -> str:
    """The method, versions, the run's own numbers and every setting that bears on the result."""
    plan = result.plan
    sentences = [
        *corpus_sentences(plan.reading, result.post_funnel, result.whole_timelines_only),
        *estimation_sentences(plan.estimator),
        _accounts(result),
        zoning_sentence(plan.zones),
        "Each account counted toward a zone by its estimated probability of living there, so counts are "
        "expected numbers of residents.",
        "Shares are of the accounts inside the zones. Their 95% intervals are Wilson intervals at an "
        "effective sample size that reflects sampling and an allowance for model error in each zone. "
        "They do not cover who chooses to post.",
        *_measures(result),
        *_census(result),
        disclosure_sentence(plan.min_count),
    ]
    return " ".join(sentences)


def disclosure_sentence(min_count: float) -> str:
    """How the figures were protected."""
    if not min_count:
        return "Counts are exact and nothing was withheld, so these figures are private."
    return (
        f"Counts were rounded to multiples of {min_count:g}, and shares and rates were worked out from the "
        f"rounded counts, with intervals widened to match. Cells for which fewer than {min_count:g} accounts "
        f"gave evidence were withheld, and a share of fewer than {FEWEST_STEPS * min_count:g} accounts was "
        "given only as an interval."
    )


def corpus_sentences(reading: ReadOptions, post_funnel: list[Stage], whole_timelines_only: bool) -> list[str]:
    """Which posts were used, and how they were read."""
    read, *kept = post_funnel
    reasons = "; ".join(stage.remark for stage in kept if stage.remark)
    sentences = [
        f"Of {whole(read.size)} rows read, we used {whole(kept[-1].size)} posts{_dates(reading)}"
        + (f" ({reasons})." if reasons else ".")
    ]
    if times := reading.get("times"):
        sentences.append(f"Times without a zone were read as {'UTC' if times == 'utc' else times} time.")
    if reading.get("bot_apps"):
        sentences.append("Bots were identified by our own list of apps.")
    if whole_timelines_only:
        sentences.append("Accounts whose timelines had not been collected were left out.")
    return sentences


def estimation_sentences(estimator: Estimator) -> list[str]:
    """How the homes were found, and with which versions."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("Polars", "NumPy", "Shapely"))
    tool = f"Hometown {version('hometown')} (Python {platform.python_version()}, {libraries})"
    if isinstance(estimator, GivenHomes):
        return [f"We took each account's home from {estimator.name}, and counted them with {tool}."]
    if isinstance(estimator, ByAreas):
        what, default = (
            "home area",
            "profiles, words and mentions" + " and weather records" * (estimator.weather is not None),
        )
        default = (
            f"the method “{estimator.method}”" if estimator.method else f"its default method on {default}"
        )
    else:
        method = estimator.choice.method
        what, default = "home place", "the bundled model" if method.learns else f"the rule “{method.name}”"
    model = f"a separately trained model (method “{estimator.model.method}”)" if estimator.model else default
    sentences = [f"We estimated each account's {what} with {tool}, using {model}."]
    if isinstance(estimator, ByHomes) and estimator.choice.method.learns:
        sentences.append(
            "Each place's odds were adjusted for how often other places near it were homes, and each city's "
            "homes were scaled up to its resident accounts."
        )
    return sentences


def _accounts(result: CountResult) -> str:
    plan = result.plan

    def size(stage: Stage) -> str:
        return f"fewer than {plan.min_count:g}" if stage.size is None else whole(stage.size)

    count = max(result.counts, key=lambda count: count.funnel[0].size or 0)
    accounts, placed, *_ = count.funnel
    if not plan.per:
        return f"Of {size(accounts)} accounts, {size(placed)} could be placed."
    return (
        f"Of {size(accounts)} accounts in {count.period}, {size(placed)} could be placed. "
        f"An account changed zone from one {plan.per} to the next only if its geotags showed a move. "
        "As light posters' moves are missed, the moves found were scaled up to their rate among the accounts "
        "that often posted from home."
    )


def zoning_sentence(zones: Zones) -> str:
    """Which zones were used."""
    if isinstance(zones, Hexagons):
        return f"Zones were H3 cells of resolution {zones.resolution}."
    if not isinstance(zones, Polygons):
        return "Zones were the countries or regions of GeoNames, to which places went by their nearest town."
    merged = f", by “{zones.id_property}”" if zones.id_property else ""
    return (
        f"We used {zones.table.height:,} zones ({zones.source}{merged}); a place up to "
        f"{round(zones.reach_m, -1):,.0f} m outside them went to the nearest."
    )


def _measures(result: CountResult) -> list[str]:
    plan, sentences = result.plan, []
    if result.group_name:
        sentences.append(f"We counted the {result.group_name}; a rate is their part of a zone's accounts.")
    if plan.visit:
        sentences.append("Posts made on trips there were not used to place homes.")
    if plan.topic and isinstance(plan.estimator, ByAreas):
        sentences.append("The matching words were masked before accounts were placed.")
    if plan.mean:
        sentences.append(f"For the mean of “{plan.mean}”, each account counted once, by its own mean.")
    if plan.grouped or plan.mean:
        sentences.append(
            f"So that uncertain homes would not flatten the differences, the zones' {result.measure}s were "
            "estimated by ridge regression on the accounts' probabilities of living in each."
        )
    return sentences


def _census(result: CountResult) -> list[str]:
    if not (census := result.plan.census):
        return []
    sentences = [
        f"A zone's representation is its share of all accounts over its census share (“{census.name}”), "
        "and its weight is the inverse; neither is given for zones with almost no residents."
    ]
    if result.measure != "share":
        sentences.append(f"The overall {result.measure} weights each zone's by its population.")
    if result.selected_by_topic:
        sentences.append("Nearly the whole corpus matched, so no total of people is given.")
    return sentences
