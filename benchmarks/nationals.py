"""Nationals: accuracy on the published labels, the forest search beside scikit-learn, and counting.

python benchmarks/nationals.py [accuracy] [shares] [nested] [search] [counts]

The labels are Quijano and Gil-Herrera's (doi:10.5281/zenodo.7254534), laid out as docs/data.md describes.
"""

import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from joblib import Parallel, cpu_count, delayed
from measure import HOMETOWN, SHARED, measure, print_machine, print_table
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import confusion_matrix

import hometown
from hometown.nationals.accounts import AccountCounts
from hometown.nationals.interactions import KINDS
from hometown.nationals.methods.forest_search import count_matrix
from hometown.nationals.methods.logistic import method
from hometown.nationals.methods.logistic.bundled import fit_bundled
from hometown.nationals.published import (
    SETTINGS,
    columns_used,
    list_candidates,
    paper_split,
)
from hometown.nationals.selection import interval, select
from hometown.simulate.interactions import simulate_interactions

COUNTRIES = {name: SHARED / "data" / "nationals" / f"{name}.csv" for name in ("panama", "costa_rica")}
LOOP_FORESTS = 1_200
SHARES, REDRAWS, REDRAWN_ACCOUNTS = (None, 0.25, 0.4, 0.5, 0.65, 0.9), 100, 1_000


@contextmanager
def left_out(country):
    """Stand a model fitted to the other countries in for the bundled one, which has seen them all."""
    model = fit_bundled(
        [hometown.count_interactions(COUNTRIES[name]) for name in COUNTRIES if name != country]
    )
    with patch.object(method, "bundled_classifier", lambda: method.Logistic.from_model(model)):
        yield model


def print_scores(*, labels=True, **options):
    tables = []
    for name, path in COUNTRIES.items():
        with left_out(name) as model:
            evaluation = hometown.evaluate("nationals", path, model=None if labels else model, **options)
        tables.append(
            evaluation.tables["methods"].select(pl.lit(name).alias("country"), pl.exclude("accounts"))
        )
    scores = pl.concat(tables)
    means = scores.group_by("method", maintain_order=True).agg(
        pl.col(pl.Float64).mean(), country=pl.lit("mean")
    )
    table = pl.concat([scores, means.select(scores.columns)]).sort("method", maintain_order=True)
    print_table(table.columns, table.with_columns(pl.col(pl.Float64).round(3)).rows())


def accuracy():
    """The default, in 20 repeats of 5 folds and then with no labels. It starts from the other country."""
    print_scores(method="default", repeats=20)
    print_scores(labels=False)


def harder(table, rng):
    """A simulated country that is harder to filter: a twelfth of the nationals are relabelled as others, and
    half of the ties between In accounts are cut."""
    for kind in KINDS:
        sent = table[f"{kind}_to_in"]
        left = pl.Series(rng.binomial(sent, 0.5))
        changed = {
            "to_in": left,
            "to_out": table[f"{kind}_to_out"] + sent - left,
            "from_in": rng.binomial(table[f"{kind}_from_in"], 0.5),
        }
        table = table.with_columns(**{f"{kind}_{direction}": values for direction, values in changed.items()})
    return table.with_columns(label=table["label"] & pl.Series(rng.random(table.height) > 1 / 12))


def redrawn(table, share, rng):
    """Accounts drawn with replacement so that this share are nationals; with no share, the table itself."""
    if share is None:
        return table
    national, count = table["label"].to_numpy(), round(share * REDRAWN_ACCOUNTS)
    rows = [
        rng.choice(np.flatnonzero(national), count),
        rng.choice(np.flatnonzero(~national), REDRAWN_ACCOUNTS - count),
    ]
    return table[np.concatenate(rows)].with_columns(user=pl.int_range(pl.len()).cast(pl.String))


def filter_once(table, labels, rng):
    accounts, classifier = AccountCounts(table.drop("label"), "partners"), method.bundled_classifier()
    if labels:
        classifier = classifier.fit(accounts, table[rng.permutation(table.height)[:labels]], None, seed=0)
    found = select(classifier, accounts, 0.9)
    row = {"asks for labels": bool(found.shift), "keeps some": found.kept.any(), "kept": found.kept.mean()}
    if found.kept.any():
        purity, (low, high) = table["label"].filter(found.kept).mean(), interval(found.purity)
        row |= {"purity": purity, "low": low, "high": high, "interval holds": low <= purity <= high}
    return {name: float(value) for name, value in row.items()}


def shares():
    """Whether the stated interval holds the purity, in a left-out country redrawn to other shares of
    nationals. Means of 100 draws; the last four columns are of the draws in which some are kept."""
    rng, rows = np.random.default_rng(0), []
    for name, path in COUNTRIES.items():
        published = hometown.count_interactions(path)
        with left_out(name):
            for is_harder, labels, share in product((False, True), (0, 100), SHARES):
                case = {
                    "country": name + ", harder" * is_harder,
                    "labels": labels,
                    "share": str(share or "unaltered"),
                }
                for _ in range(REDRAWS):
                    table = redrawn(harder(published, rng) if is_harder else published, share, rng)
                    rows.append(case | filter_once(table, labels, rng))
    means = (
        pl.DataFrame(rows, infer_schema_length=None)
        .group_by("country", "labels", "share", maintain_order=True)
        .mean()
    )
    print_table(means.columns, means.with_columns(pl.col(pl.Float64).round(2)).rows())


def nested():
    """The paper's search, run anew in each of 5 folds."""
    print_scores(method="forest-search")


def library_loop(counts, labels, switches, settings):
    fit, scored = paper_split(len(labels), 123)
    for uses, number in zip(columns_used(switches), settings, strict=True):
        criterion, weight = SETTINGS[number]
        options = {"max_features": 3} if weight == "none" else {"class_weight": weight}
        forest = RandomForestClassifier(10, criterion=criterion, random_state=123, **options)
        forest.fit(counts[fit][:, uses], labels[fit])
        confusion_matrix(labels[scored], forest.predict(counts[scored][:, uses]))


def search():
    """The whole search as a whole process, and a scikit-learn loop on every core, scaled up from a sample."""
    table = hometown.count_interactions(COUNTRIES["panama"])
    counts, labels = count_matrix(table), table["label"].to_numpy()
    with Parallel(n_jobs=cpu_count()) as parallel:
        for forests in (20, LOOP_FORESTS):  # the first round starts the workers
            shares = (np.array_split(values, cpu_count()) for values in list_candidates(forests))
            start = time.perf_counter()
            parallel(delayed(library_loop)(counts, labels, *share) for share in zip(*shares, strict=True))
            loop_s = (time.perf_counter() - start) * len(list_candidates()[0]) / forests
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *HOMETOWN,
            "train",
            "nationals",
            COUNTRIES["panama"],
            "--method",
            "forest-search",
            "-o",
            Path(folder, "m"),
        ]
        measure([*command, "--forests", 10])  # compiles
        ours = measure(command)
    print_table(
        ["196,420 forests", "seconds", "times slower"],
        [
            ["Hometown", f"{ours.seconds:.1f}", 1],
            [
                f"scikit-learn, from {LOOP_FORESTS:,} of them",
                f"{loop_s:,.0f}",
                f"{loop_s / ours.seconds:.0f}",
            ],
        ],
    )


def counts():
    """Counts and answers for simulated timelines, whole process."""
    rows = []
    for accounts in (480, 4_800, 48_000):
        rng = np.random.default_rng(0)
        people = pl.DataFrame(
            {"user": rng.integers(10**18, size=accounts).astype(str), "national": rng.random(accounts) < 0.77}
        )
        with tempfile.TemporaryDirectory() as folder:
            posts = simulate_interactions(people, median_posts=52)
            posts.write_parquet(Path(folder, "posts.parquet"))
            size = posts.height
            del posts
            cost = measure(
                [*HOMETOWN, "nationals", Path(folder, "posts.parquet"), "-o", Path(folder, "out.csv")]
            )
        rows.append([f"{size:,}", f"{accounts:,}", f"{cost.seconds:.1f}", f"{cost.peak_mb:,.0f}"])
    print_table(["posts", "accounts", "seconds", "peak MB"], rows)


if __name__ == "__main__":
    print_machine()
    parts = {part.__name__: part for part in (accuracy, shares, nested, search, counts)}
    for name in sys.argv[1:] or parts:
        print(parts[name].__doc__, end="\n\n")
        parts[name]()
