"""A Reddit dump to Parquet as researchers usually write it: `python peer_reddit.py DUMP OUTPUT`."""

import io
import json
import sys
from pathlib import Path

import pyarrow.parquet
import zstandard

KEYS = ("id", "author", "created_utc", "body", "subreddit", "author_flair_text", "parent_id", "score")

columns = {key: [] for key in KEYS}
with Path(sys.argv[1]).open("rb") as packed:
    for line in io.TextIOWrapper(
        zstandard.ZstdDecompressor(max_window_size=2**31).stream_reader(packed), "utf-8"
    ):
        comment = json.loads(line)
        if comment["author"] != "[deleted]":
            for key, values in columns.items():
                values.append(comment[key])
pyarrow.parquet.write_table(pyarrow.table(columns), sys.argv[2], compression="zstd")
