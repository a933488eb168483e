"""How fast are posts read, in each shape that they come in?

    python -m venv twarc-env && twarc-env/bin/pip install twarc-csv 'pandas<3'
    python benchmarks/reading.py [PART ...] [--twarc-python twarc-env/bin/python] [--keep FOLDER]

Every run is a whole process. Tables are simulated; dumps are the format samples, repeated with new ids.
`formats` takes several minutes, so runs only when it is named. docs/data.md gives the samples' sources.
"""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pyarrow
import pyzstd
from measure import HOMETOWN, SHARED, measure, print_machine, print_table, side_by_side

import hometown
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.town import simulate_town

SEED = 2027
POSTS, ACCOUNT_FILES = 2_000_000, 2_300
SAMPLES = {
    "X API v2 pages": "x_v2_pages.jsonl",
    "twarc2 flattened": "twarc2_flat.jsonl",
    "Twitter v1.1 stream": "twitter_v1_stream.jsonl",
    "snscrape": "snscrape_twitter.jsonl",
    "Mastodon": "mastodon_statuses.jsonl",
    "Bluesky Jetstream": "bluesky_jetstream.jsonl",
}
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": pl.DataFrame.write_parquet,
}
# Six letters inside each long id of a post or an account, and the start of each Mastodon address.
ID_PARTS = re.compile(rb'["/: ]\d(\d{6})\d{11,12}(?=["},/])|did:plc:(\w{6})|"acct": ?"()')
RATES = ["MB", "Seconds", "MB/s", "Peak MB"]
COSTS = ["Seconds", "Peak MB"]


def write_dump(sample, megabytes, path):
    """Copies of a sample whose long ids differ, so that no post is a repeat. Returns the size in MB."""
    text = (SHARED / "samples" / "posts" / sample).read_bytes()
    cuts = [0, *(end for found in ID_PARTS.finditer(text) for end in found.span(found.lastindex)), len(text)]
    pieces = [text[start:stop] for start, stop in zip(cuts[::2], cuts[1::2], strict=True)]
    with pyarrow.output_stream(path) as file:  # compressed if the suffix says so
        for copy in range(int(megabytes * 1e6 / len(text)) + 1):
            file.write((b"%06d" % copy).join(pieces))
    return (copy + 1) * len(b"000000".join(pieces)) / 1e6


def pages(megabytes, suffix=""):
    path = Path(f"pages_{megabytes}.jsonl{suffix}")
    if not path.exists():
        write_dump(SAMPLES["X API v2 pages"], megabytes, path)
    return path


def geotags():
    path = Path("geotags.parquet")
    if not path.exists():
        posts = simulate_geotags(simulate_town(POSTS // 70, seed=SEED).homes, seed=SEED).drop("at_home")
        hometown.read_posts(posts).select("user", "time", "lat", "lon").sort("time").head(
            POSTS
        ).write_parquet(path)
    return path


def homes(source, *options, runs=2):
    return measure([*HOMETOWN, "homes", source, "-o", "out.csv", *options], runs=runs)


def convert(source, runs=2):
    return measure([*HOMETOWN, "read", source, "-o", "out.parquet"], runs=runs)


def rates(megabytes, cost):
    return (
        f"{megabytes:,.0f}",
        f"{cost.seconds:.1f}",
        f"{megabytes / cost.seconds:,.1f}",
        f"{cost.peak_mb:,.0f}",
    )


def files(_):
    """`homes` on a file for each account, and on the same posts in one file."""
    posts = pl.read_parquet(geotags())
    posts = posts.filter(pl.col("user").is_in(posts["user"].unique().sort().head(ACCOUNT_FILES).implode()))
    yield "Format", "One file, s", f"{ACCOUNT_FILES:,} files, s", "Ratio"
    for form, write in WRITERS.items():
        if not (folder := Path(f"accounts_{form}")).exists():
            folder.mkdir()
            write(posts, f"accounts.{form}")
            for number, own in enumerate(posts.partition_by("user")):
                write(own, folder / f"{number}.{form}")
        one, many = homes(f"accounts.{form}").seconds, homes(folder).seconds
        yield form, f"{one:.2f}", f"{many:.2f}", f"{many / one:.1f}"


def compressed(options):
    """`read -o` on one dump of v2 pages."""
    yield "Compression", *RATES
    for name, suffix in {"none": "", "gzip": ".gz", "zstd": ".zst"}.items():
        yield name, *rates(options.packed_mb, convert(pages(options.packed_mb, suffix), runs=1))


def parquet(_):
    """Two million posts from Parquet, and what it costs to search their text for templates."""
    if not Path("texts.parquet").exists():
        texts = pl.read_parquet(SHARED / "data" / "text" / "geotext.parquet")["text"]
        pl.read_parquet(geotags()).with_columns(
            texts.sample(POSTS, with_replacement=True, seed=SEED), post_id=pl.int_range(POSTS) + 10**18
        ).write_parquet("texts.parquet")
    yield "Command", *COSTS
    yield "`homes`", *homes(geotags()).cells()
    yield "`read -o`", *convert(geotags()).cells()
    yield "`homes`, with ids and text", *homes("texts.parquet").cells()
    yield "`homes --keep-feeds`, with ids and text", *homes("texts.parquet", "--keep-feeds").cells()


def twarc(options):
    """All fields of v2 pages. twarc-csv reads less, and its time is scaled up, but for its start-up."""
    yield "Tool", *RATES, "Times as fast"
    if not options.twarc_python:
        yield "Hometown", *rates(options.mb, convert(pages(options.mb))), ""
        return
    ours, start_up, theirs = side_by_side(
        [*HOMETOWN, "read", pages(options.mb), "-o", "out.parquet"],
        [options.twarc_python, "-c", "import twarc_csv"],
        [options.twarc_python, "-c", "import twarc_csv; twarc_csv.csv()", pages(options.peer_mb), "out.csv"],
        runs=3,
    )
    on_all = start_up.seconds + (theirs.seconds - start_up.seconds) * options.mb / options.peer_mb
    yield "Hometown", *rates(options.mb, ours), f"{on_all / ours.seconds:.1f}"
    yield "twarc-csv", *rates(options.peer_mb, theirs), ""


def write_comments(count, path):
    """Simulated comments with real words and the keys of Arctic Shift's, packed with its window of 2 GiB."""
    rng, real = np.random.default_rng(SEED), pl.read_parquet(SHARED / "data" / "text" / "reddit.parquet")
    unset = (
        "approved_at_utc approved_by associated_award author_flair_background_color author_flair_css_class "
        "author_flair_template_id author_flair_text author_flair_text_color banned_at_utc banned_by "
        "collapsed_because_crowd_control collapsed_reason collapsed_reason_code comment_type distinguished "
        "likes mod_note mod_reason_by mod_reason_title num_reports removal_reason report_reasons "
        "top_awarded_type unrepliable_reason"
    )
    false = (
        "archived author_is_blocked author_patreon_flair author_premium can_gild can_mod_post collapsed "
        "edited is_submitter locked no_follow saved score_hidden send_replies stickied"
    )
    empty = "all_awardings author_flair_richtext awarders mod_reports treatment_tags user_reports"
    alike = dict.fromkeys(unset.split()) | dict.fromkeys(false.split(), False)
    alike |= {key: [] for key in empty.split()} | {"author_flair_type": "text", "subreddit_type": "public"}
    alike |= dict.fromkeys(("controversiality", "downs", "gilded", "total_awards_received"), 0)
    texts, forums, size = real["text"].fill_null("").to_list(), real["subreddit"].to_list(), 0
    window = {pyzstd.CParameter.windowLog: 31, pyzstd.CParameter.enableLongDistanceMatching: 1}
    draws = rng.integers(len(texts), size=count), (rng.random(count) ** 3 * count / 5).astype(int)
    with pyzstd.open(path, "wb", level_or_option=window) as file:
        for number, (row, author) in enumerate(zip(*(one.tolist() for one in draws), strict=True)):
            own, thread, second = f"{2**27 + number:x}", f"{2**26 + row:x}", 1_780_000_000 + number // 100
            comment = alike | {
                "_meta": {"retrieved_2nd_on": second + 129_600},
                "author": f"account_{author}" if number % 20 else "[deleted]",
                "author_fullname": f"t2_{author:x}",
                "body": f"{texts[row]} {texts[number % len(texts)][:60]}",
                **{"created": second, "created_utc": second, "retrieved_on": second + 15},
                **{"id": own, "name": f"t1_{own}", "link_id": f"t3_{thread}"},
                "parent_id": f"t1_{2**27 + number - row:x}" if number % 5 < 3 else f"t3_{thread}",
                "permalink": f"/r/{forums[row]}/comments/{thread}/{texts[row][:30]}/{own}/",
                **{"score": row % 50, "ups": row % 50, "subreddit": forums[row], "subreddit_id": "t5_2qh1i"},
                "subreddit_name_prefixed": f"r/{forums[row]}",
            }
            size += file.write(msgspec.json.encode(comment, order="sorted") + b"\n")
    return size / 1e6


def reddit(options):
    """A dump of Reddit's comments to Parquet. Hometown also joins the replies, and finds repeats and bots."""
    megabytes = write_comments(options.comments, dump := Path("comments.zst"))
    ours, theirs = side_by_side(
        [*HOMETOWN, "read", dump, "-o", "out.parquet"],
        [sys.executable, Path(__file__).with_name("peer_reddit.py"), dump, "out.parquet"],
        runs=2,
    )
    yield "Tool", *RATES, "Times as fast"
    yield "Hometown", *rates(megabytes, ours), f"{theirs.seconds / ours.seconds:.1f}"
    yield "A loop of zstandard and json", *rates(megabytes, theirs), ""


def formats(options):
    """`read -o` on a dump of each format."""
    dump = Path("dump.jsonl")
    yield "Format", *RATES
    for name, size in [*((name, options.mb) for name in SAMPLES), ("Twitter v1.1 stream", options.large_mb)]:
        if size:
            yield name, *rates(write_dump(SAMPLES[name], size, dump), convert(dump, runs=1))
    dump.unlink()


PARTS = {part.__name__: part for part in (files, compressed, parquet, twarc, reddit, formats)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--twarc-python", type=lambda path: Path(path).absolute(), help="one with twarc-csv")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the simulated inputs")
    parser.add_argument("--mb", type=int, default=1_000, help="the size of each plain dump")
    parser.add_argument("--packed-mb", type=int, default=500, help="that of a dump before it is compressed")
    parser.add_argument("--peer-mb", type=int, default=200, help="that of the dump that twarc-csv reads")
    parser.add_argument("--large-mb", type=int, default=0, help="in `formats`, that of one more v1.1 dump")
    parser.add_argument("--comments", type=int, default=2_000_000, help="how many are in the Reddit dump")
    options = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(options.keep or scratch)
        for part in [PARTS[name] for name in options.parts or list(PARTS)[:-1]]:
            print(part.__doc__, end="\n\n")
            rows = part(options)
            print_table(next(rows), rows)


if __name__ == "__main__":
    main()
