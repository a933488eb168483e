"""How often homes and work places are found: homes_accuracy.py [TABLE...] [--peer-python PYTHON].

The default is scored on each corpus by a model fitted to the others. The cascade and the SVM are fitted
within the corpus, in folds by account, since they use distances and some corpora's coordinates are made up.
docs/data.md gives the public source and the layout of each corpus.
"""

import argparse
import logging
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from measure import SHARED, print_table

import hometown
from hometown.core.metrics import accuracy_at, calibration_error
from hometown.homes.labels import HIT_M, read_labels, with_error
from hometown.homes.method import FIELDS
from hometown.homes.methods.ranker.augmentation import LabelledPosts, jittered
from hometown.homes.methods.ranker.bundled import label_files, labelled_corpora, train_on_corpora
from hometown.io.posts.corpus import open_corpus
from hometown.io.posts.schema import LOCAL_TIME

NAMES = {
    "sandy": "Sandy, GPS tweets",
    "stops_dense": "Phone tracks",
    "stops": "Phone tracks, thinned",
    "nyc": "New York",
    "kualalumpur": "Kuala Lumpur",
    "jakarta": "Jakarta",
    "singapore": "Singapore",
    "california": "California",
}
TRACKS = ("stops", "stops_dense")  # the same people, so one is never scored by a model that saw the other
CHECKINS = ("nyc", "kualalumpur", "jakarta", "singapore", "california")
CITIES = CHECKINS[:3]


@cache
def posts_of(name):
    """`user`, `time` (local, as the peers need it), `lat` and `lon`."""
    with open_corpus(labelled_corpora(arguments.data)[name], FIELDS, {}) as corpus:
        return (
            corpus.posts.table()
            .select("user", LOCAL_TIME, "lat", "lon")
            .sort(pl.all())
            .rename({LOCAL_TIME: "time"})
        )


def labels_of(name, file):
    path = labelled_corpora(arguments.data)[name].with_name(f"{name}_{file}.csv")
    return read_labels(path, {}) if path.exists() else None


@cache
def model_without(names, kind="homes"):
    return train_on_corpora(arguments.data, kind=kind, leave_out=names)


def unseen_by(name, kind="homes"):
    return model_without(TRACKS if name in TRACKS else (name,), kind)


def guesses(name, model, posts=None, **options):
    posts = posts_of(name) if posts is None else posts
    return hometown.find_homes(posts, times="local", model=model, **{"min_probability": 0, **options})


def judged(found, known):
    known = known.rename({"lat": "home_lat", "lon": "home_lon"})
    table = with_error(known.join(found, on="user", how="left", maintain_order="left"))
    return table.with_columns(right=pl.col("error_m") <= HIT_M)


def percent(share):
    return f"{100 * share:.1f}%"


def score_row(title, name, model, posts=None):
    found = guesses(name, model, posts)
    homes = judged(found, labels_of(name, "homes"))
    answered = judged(guesses(name, model, posts, min_probability=0.5), labels_of(name, "homes"))["lat"]
    everyone = judged(found, read_labels(label_files(labelled_corpora(arguments.data)[name]), {})).fill_null(
        0
    )
    has_negatives = labels_of(name, "never_home") is not None
    return [
        title,
        homes.height,
        percent(homes["right"].mean()),
        percent(accuracy_at(homes["probability"].fill_null(0), homes["right"], 0.8)),
        percent(answered.is_not_null().mean()),
        f"{calibration_error(everyone['probability'], everyone['right']):.3f}" if has_negatives else "",
    ]


SCORES = ["Known homes", "Right", "Of the surest 80%", "Answered", "Calibration error"]


def sets():
    rows = [score_row(title, name, unseen_by(name)) for name, title in NAMES.items()]
    few = posts_of("sandy").filter(pl.int_range(pl.len()).shuffle(seed=0).over("user") < 25)
    rows.insert(1, score_row("Sandy, 25 posts an account", "sandy", unseen_by("sandy"), few))
    for name in CITIES:
        noisy = jittered(LabelledPosts(posts_of(name), pl.DataFrame()), np.random.default_rng(1)).posts
        rows.append(score_row(f"{NAMES[name]}, 25 m of simulated noise", name, unseen_by(name), noisy))
    print_table(["Corpus left out", *SCORES], rows)


def seeds():
    rows = []
    for name in ("sandy", *CITIES):
        models = (train_on_corpora(arguments.data, leave_out=[name], seed=seed) for seed in range(5))
        shares = [judged(guesses(name, model), labels_of(name, "homes"))["right"].mean() for model in models]
        rows.append([NAMES[name], *(percent(summary(shares)) for summary in (np.mean, min, max))])
    print_table(["Corpus left out", "Right, mean of five fits", "Lowest", "Highest"], rows)


def blurred():
    def on_a_grid(table, step=0.003):
        return table.with_columns((pl.col("lat", "lon") / step).round() * step)

    def noisy(noise_m):
        rng = np.random.default_rng(1)
        return lambda table: jittered(LabelledPosts(table, pl.DataFrame()), rng, noise_m).posts

    blurs = {f"noise of {metres} m": noisy(metres) for metres in (50, 100, 200)} | {
        "a grid of 0.003°": on_a_grid
    }
    rows = []
    for name in ("sandy", "nyc"):
        for title, blur in blurs.items():
            found = judged(guesses(name, unseen_by(name), blur(posts_of(name))), labels_of(name, "homes"))
            probability = found["probability"].fill_null(0)
            shares = found["right"].mean(), probability.mean(), (probability >= 0.5).mean()
            rows.append([f"{NAMES[name]}, {title}", *map(percent, shares)])
    print_table(["Corpus left out, and its simulated blur", "Right", "Mean probability", "Answered"], rows)


def kinds():
    only_checkins = model_without(("sandy", *TRACKS))
    rows = [
        score_row(f"{NAMES[name]}, by check-ins alone", name, only_checkins) for name in ("sandy", *TRACKS)
    ]
    rows += [score_row(f"{NAMES[name]}, with no check-ins", name, model_without(CHECKINS)) for name in CITIES]
    print_table(["Whole kinds left out", *SCORES], rows)


def habits():
    rows = []
    for name in ("sandy", "nyc"):
        posts = posts_of(name)
        again = posts.sample(fraction=0.5, seed=0).with_columns(pl.col("time") + pl.duration(minutes=10))
        before, after = (
            guesses(name, unseen_by(name), table, min_probability=0.5)["lat"].count()
            for table in (posts, pl.concat([posts, again]))
        )
        rows.append([f"{NAMES[name]}: homes found, then with half of the posts repeated", before, after])
    name = "kualalumpur"
    sharing = posts_of(name).group_by("lat", "lon").agg(accounts=pl.col("user").n_unique())
    flats = labels_of(name, "flats").join(sharing, on=["lat", "lon"])
    flats = flats.join(guesses(name, unseen_by(name)), on="user").with_columns(
        pl.col("probability").fill_null(0)
    )
    own, shared = (
        flats.filter(rows)["probability"].mean()
        for rows in (pl.col("accounts") == 1, pl.col("accounts") >= 5)
    )
    title = (
        "Kuala Lumpur: flat dwellers' probability in their own building, then in one of 5 accounts or more"
    )
    print_table(["Case", "First", "Then"], [*rows, [title, f"{own:.2f}", f"{shared:.2f}"]])


def peer_accuracy(peer, name, known):
    """A peer treats each account alone, so it is given only those that it will be scored on."""
    with tempfile.TemporaryDirectory() as folder:
        posts_path, found_path = Path(folder, "posts.parquet"), Path(folder, "found.csv")
        posts_of(name).join(known, on="user", how="semi", maintain_order="left").write_parquet(posts_path)
        command = [
            arguments.peer_python,
            Path(__file__).with_name("peer_homes.py"),
            peer,
            posts_path,
            found_path,
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        found = pl.read_csv(found_path, schema_overrides={"user": pl.String})
    return percent(judged(found, known)["right"].mean())


def methods():
    columns = {}
    for name in ("sandy", *CITIES):
        known = labels_of(name, "homes")
        options = {
            "known": known,
            "model": unseen_by(name),
            "folds": 5 if known.height < 500 else 2,
            "repeats": 1,
        }
        others = ["cascade", "svm", "most-visited", "most-days", "night", "last-of-day"]
        table = hometown.evaluate("homes", posts_of(name), times="local", method=others, **options).tables[
            "methods"
        ]
        columns[name] = {f"`{row['method']}`": percent(row["accuracy"]) for row in table.to_dicts()}
        peers = {
            "fastmob": "fastmob",
            "fastmob-cluster": "fastmob with clustering",
            "trackintel": "trackintel",
        }
        columns[name] |= {
            title: peer_accuracy(peer, name, known) for peer, title in peers.items() if arguments.peer_python
        }
    rows = [[method, *(column[method] for column in columns.values())] for method in columns["sandy"]]
    print_table(["Known homes within 100 m", *map(NAMES.get, columns)], rows)


def work():
    rows = []
    for name in (name for name in NAMES if labels_of(name, "works") is not None):
        known = labels_of(name, "works")
        found = guesses(name, unseen_by(name), work_model=unseen_by(name, "work"))
        found = judged(found.select("user", "work_probability", lat="work_lat", lon="work_lon"), known)
        probability = found["work_probability"].fill_null(0)
        rule = hometown.evaluate("work", posts_of(name), times="local", known=known, method="office-hours")
        shares = [found["right"].mean(), probability.mean(), (probability >= 0.5).mean()]
        shares.append(rule.tables["methods"]["accuracy"].item())
        is_small = posts_of(name).height < 1_000_000  # trackintel takes a minute for each million posts
        peers = [
            peer_accuracy(peer, name, known)
            if arguments.peer_python and (is_small or "fastmob" in peer)
            else ""
            for peer in ("fastmob-work", "trackintel-work")
        ]
        rows.append([NAMES[name], known.height, *map(percent, shares), *peers])
    header = [
        "Known work places",
        "Right",
        "Mean probability",
        "Answered",
        "`office-hours`",
        "fastmob",
        "trackintel",
    ]
    print_table(["Corpus left out", *header], rows)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (sets, seeds, blurred, kinds, habits, methods, work)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; by default all")
    parser.add_argument("--data", type=Path, default=SHARED / "data")
    parser.add_argument("--peer-python", help="a Python that has fastmob and trackintel")
    arguments = parser.parse_args()
    logging.getLogger("hometown").setLevel(logging.ERROR)
    for table in arguments.tables or tables:
        tables[table]()
