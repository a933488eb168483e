"""`hometown homes`."""

import hometown
from hometown.cli.options import DEFAULT_READING, MinProbability, ModelFile, Output, Posts, Reading
from hometown.core.files import check_output
from hometown.core.output import POINT_SUFFIXES, write_table


def homes(
    posts: Posts,
    /,
    *,
    output: Output,
    model: ModelFile = None,
    min_probability: MinProbability = 0.5,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Find each account's home, to 100 m, from geotags."""
    check_output(output, inputs=[*posts, model], suffixes=POINT_SUFFIXES)
    table = hometown.find_homes(posts, model=model, min_probability=min_probability, **reading.options())
    write_table(table, output, private=True)
