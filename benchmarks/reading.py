"""How fast are JSON dumps read, beside twarc-csv, and in how much memory?

    python -m venv twarc-env && twarc-env/bin/pip install twarc-csv 'pandas<3'
    python benchmarks/reading.py --twarc-python twarc-env/bin/python [--large-mb 5000]

The dumps are the format samples, repeated with new ids. Every run is a whole process that writes all fields.
"""

import argparse
import re
import tempfile
from pathlib import Path

from measure import HOMETOWN, SHARED, measure, print_machine, print_table

SAMPLES = {
    "X API v2 pages": "x_v2_pages.jsonl",
    "twarc2 flattened": "twarc2_flat.jsonl",
    "Twitter v1.1 stream": "twitter_v1_stream.jsonl",
    "snscrape": "snscrape_twitter.jsonl",
    "Mastodon": "mastodon_statuses.jsonl",
    "Bluesky Jetstream": "bluesky_jetstream.jsonl",
}
# Six letters inside each long id of a post or an account, and the start of each Mastodon address.
ID_PARTS = re.compile(rb'["/: ]\d(\d{6})\d{11,12}(?=["},/])|did:plc:(\w{6})|"acct": ?"()')


def write_dump(sample, megabytes, path):
    """Copies of a sample whose long ids differ, so that no post is a repeat. Returns the size in MB."""
    text = (SHARED / "samples" / "posts" / sample).read_bytes()
    cuts = [0, *(end for found in ID_PARTS.finditer(text) for end in found.span(found.lastindex)), len(text)]
    pieces = [text[start:stop] for start, stop in zip(cuts[::2], cuts[1::2], strict=True)]
    with path.open("wb") as file:
        for copy in range(int(megabytes * 1e6 / len(text)) + 1):
            file.write((b"%06d" % copy).join(pieces))
    return path.stat().st_size / 1e6


def row(name, megabytes, cost):
    return [
        name,
        f"{megabytes:,.0f}",
        f"{cost.seconds:.1f}",
        f"{megabytes / cost.seconds:,.1f}",
        f"{cost.peak_mb:,.0f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--twarc-python", type=Path, help="an interpreter that has twarc-csv")
    parser.add_argument("--mb", type=int, default=1_000, help="the size of each format's dump")
    parser.add_argument(
        "--peer-mb", type=int, default=1_000, help="the size of the dump that both tools read"
    )
    parser.add_argument("--large-mb", type=int, default=0, help="also read one v1.1 dump of this size")
    options = parser.parse_args()
    print_machine()
    header = ["MB", "Seconds", "MB/s", "Peak MB"]
    with tempfile.TemporaryDirectory() as folder:
        dump, out = Path(folder, "dump.jsonl"), Path(folder, "posts")
        convert = [*HOMETOWN, "read", dump, "-o", f"{out}.parquet"]
        jobs = [(name, options.mb) for name in SAMPLES] + [("Twitter v1.1 stream", options.large_mb)]
        rows = [
            row(name, write_dump(SAMPLES[name], size, dump), measure(convert)) for name, size in jobs if size
        ]
        print_table(["Format", *header], rows)
        if options.twarc_python:
            size = write_dump(SAMPLES["X API v2 pages"], options.peer_mb, dump)
            ours = measure(convert)
            theirs = measure(
                [options.twarc_python, "-c", "import twarc_csv; twarc_csv.csv()", dump, f"{out}.csv"]
            )
            print_table(["Tool", *header], [row("Hometown", size, ours), row("twarc-csv", size, theirs)])
            print(f"Hometown is {theirs.seconds / ours.seconds:.0f} times as fast.")


if __name__ == "__main__":
    main()
