"""Each feature's zone. Features that share an id are one zone, but not namesakes or those with no code."""

import re

import numpy as np
import polars as pl
import shapely

from hometown.core.messages import warn
from hometown.io.zones.files import Boundaries

LABEL_NAMES = ("name", "zone_name", "shapeName", "label")
_ID_NAMES = ("id", "zone", "zone_id", "geoid", "code", "shapeID")
_NO_CODE = r"(?i)^(-9+|-1|#?n/a|null|none|(?-i:nan|NaN)|unknown|[-?.]+|X{2,3}|Z{2,})$"
_IS_A_GROUP = re.compile(r"sov|^admin$|country|continent|region|group|zone|type|class", re.IGNORECASE)
_MOST_NAMED = 3


def zone_ids(boundaries: Boundaries, zone_id: str | None) -> pl.Series:
    """By one property, or several with commas between them. By default, each feature is a zone."""
    if not zone_id:
        return _own_ids(boundaries).cast(pl.String)
    names = [zone_id] if boundaries.find([zone_id]) else zone_id.split(",")
    columns = [
        boundaries.values(name.strip(), option="--zone-id").cast(pl.String)
        for name in names
        if name or not any(names)
    ]
    if len(names) > 1:  # the user has said what makes a zone
        return pl.select(
            pl.concat_str(columns, separator=", ", ignore_nulls=True).replace("", None)
        ).to_series()
    return _without_namesakes(boundaries, _with_codes(boundaries, columns[0], zone_id), zone_id)


def text_properties(boundaries: Boundaries) -> list[pl.Series]:
    """Those that hold text, each under its name."""
    names = (name for name, values in boundaries.properties.items() if values.dtype == object)
    return [boundaries.values(name).alias(name) for name in names if name.isprintable()]


def _own_ids(boundaries: Boundaries) -> pl.Series:
    """The first property that tells all features apart, trying the usual names first; else 1, 2, 3..."""
    usual = filter(None, (boundaries.find([name]) for name in (*_ID_NAMES, *LABEL_NAMES)))
    for values in (*map(boundaries.values, usual), *text_properties(boundaries)):
        if not values.has_nulls() and values.is_unique().all():
            return values
    warn(f"{boundaries.name}: no property tells the features apart, so they are numbered. See --zone-id.")
    return pl.int_range(1, boundaries.features + 1, eager=True)


def _with_codes(boundaries: Boundaries, ids: pl.Series, zone_id: str) -> pl.Series:
    """Natural Earth gives France, Norway and Kosovo the code -99. Each such feature goes by its name."""
    lacks_code = ids.str.contains(_NO_CODE).fill_null(False)
    if not lacks_code.any():
        return ids
    label = boundaries.find(LABEL_NAMES)
    numbered = pl.select(pl.format("{} ({})", ids, pl.int_range(1, len(ids) + 1))).to_series()
    names = boundaries.values(label).cast(pl.String) if label else numbered
    own = names.zip_with(~names.is_in(ids.implode()).fill_null(True), numbered)
    warn(
        f"{boundaries.name}: `{zone_id}` is {ids.filter(lacks_code)[0]}, which is no code, in "
        f"{lacks_code.sum():,} features. They stay apart, as {_first(own.filter(lacks_code))}."
    )
    return own.zip_with(lacks_code, ids)


def _without_namesakes(boundaries: Boundaries, ids: pl.Series, zone_id: str) -> pl.Series:
    """A property groups features if those that share a value mostly lie side by side, as a state's do."""
    is_shared = (ids.is_duplicated() & ids.is_not_null()).to_numpy()
    is_apart = _far_from_namesakes(boundaries, ids, is_shared)
    if 2 * is_apart.sum() <= is_shared.sum():
        return ids
    apart = ids.filter(is_apart)
    # A code that an island shares with its mainland names one zone. Codes that restart in each state do not.
    are_codes = apart.str.contains(r"^[A-Z\d_.-]{1,3}$|\d").all() and 2 * is_apart.sum() <= len(ids)
    parent = None if are_codes or _IS_A_GROUP.search(zone_id) else _parent(boundaries, ids, is_apart)
    shared = f"{boundaries.name}: features that lie far apart share the `{zone_id}` {_first(apart)}"
    if parent is None:
        warn(f"{shared}, and are merged. To keep them apart, add a property: `--zone-id {zone_id},STATE`.")
        return ids
    warn(f"{shared}, and are told apart by `{parent.name}`. To merge them, write `--zone-id {zone_id},`.")
    table = pl.DataFrame({"id": ids, "parent": parent})
    is_split = pl.col("parent").n_unique().over("id") > 1
    return table.select(
        pl.when(is_split).then(pl.format("{} ({})", "id", pl.col("parent").fill_null("?"))).otherwise("id")
    ).to_series()


def _far_from_namesakes(boundaries: Boundaries, ids: pl.Series, is_shared: np.ndarray) -> np.ndarray:
    """Which features share their id, but with none that is nearer than their own width."""
    part = np.flatnonzero(is_shared[boundaries.feature_of_part])
    feature, corners = boundaries.feature_of_part[part], shapely.bounds(boundaries.parts[part])
    width = np.zeros(len(ids))
    np.maximum.at(width, feature, (corners[:, 2:] - corners[:, :2]).max(axis=1))
    # Each id gets a plane of its own, by a shift that no two features could span.
    corners = corners + np.outer(
        1_000 * ids.rank("dense").gather(feature).to_numpy().astype(float), [1, 0, 1, 0]
    )
    reach = shapely.box(*(corners + np.outer(width[feature], [-1, -1, 1, 1])).T)
    one, other = feature[shapely.STRtree(shapely.box(*corners.T)).query(reach)]
    has_neighbour = np.isin(np.arange(len(ids)), np.r_[one[one != other], other[one != other]])
    return is_shared & (width > 0) & ~has_neighbour


def _parent(boundaries: Boundaries, ids: pl.Series, is_apart: np.ndarray) -> pl.Series | None:
    """The property that tells most namesakes apart; of equals, one of words with the fewest values."""

    def merit(values: pl.Series) -> tuple[float, bool, int]:
        told = pl.DataFrame({"id": ids, "other": values}).filter(is_apart).n_unique() / is_apart.sum()
        return min(told, 0.9), not values.str.contains(r"\d").any(), -values.n_unique()

    best = max(text_properties(boundaries), key=merit, default=None)
    return best if best is not None and merit(best)[0] > merit(ids)[0] else None


def _first(names: pl.Series) -> str:
    distinct = names.unique(maintain_order=True)
    return ", ".join(distinct.head(_MOST_NAMED)) + " and others" * (len(distinct) > _MOST_NAMED)
