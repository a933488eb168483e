"""Which of the posts' reading options bear on the tables of weather and stations."""

from collections.abc import Iterator
from contextlib import contextmanager

from hometown.core.errors import InputError
from hometown.core.options import ReadOptions


@contextmanager
def without_encoding(options: ReadOptions) -> Iterator[ReadOptions]:
    """These tables are UTF-8. The posts' `--encoding` would garble their station names unnoticed."""
    try:
        yield {**options, "encoding": None}
    except InputError as error:
        cause, advice, _ = str(error).partition("Name the encoding with --encoding")
        if not advice:
            raise
        raise InputError(
            f"{cause}Save the file as UTF-8: --encoding does not apply to weather or stations."
        ) from None
