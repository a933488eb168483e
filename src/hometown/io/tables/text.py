"""Input files, plain or compressed, as blocks of whole lines in UTF-8."""

import bz2
import codecs
import io
import lzma
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import pyzstd
from isal import isal_zlib

from hometown.core.errors import HometownError, InputError

MIB = 2**20
HEAD_BYTES = 128 * 2**10
# Real posts shrink some 5 to 50 times. Far more is a small file made to fill the memory or the disk.
# The larger the result, the less is allowed: past each size, the most times that it may have shrunk.
_FREE_BYTES = 48 * MIB
_MOST_COMPRESSION = {256 * MIB: 100, _FREE_BYTES: 300}
_LOOK_BACK_BYTES = 4 * MIB


def _open_gzip(file: BinaryIO) -> Any:
    from isal import igzip  # four times as quick as the standard library's

    return igzip.open(file)


def _open_zstd(file: BinaryIO) -> Any:
    # Reddit's dumps look back 2 GiB, which a decoder must be told to allow.
    return pyzstd.open(file, level_or_option={pyzstd.DParameter.windowLogMax: 31})


_OPENERS: dict[bytes | tuple[bytes, ...], Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": _open_gzip,
    tuple(b"BZh%d" % level for level in range(1, 10)): bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): _open_zstd,
}


def check_compression(name: str, *, packed: int, plain: int) -> None:
    """Refuse a file that has grown past the limit in being unpacked."""
    for size, times in _MOST_COMPRESSION.items():
        if plain > max(times * packed, size):
            raise InputError(
                f"{name}: it unpacks past the limit of {times} times its size. "
                "If it does hold your data, unpack it first."
            )


class _Temporary:
    """A private file under TMPDIR that lasts as long as this object. A worker's copy does not own it."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        try:
            handle, name = tempfile.mkstemp(prefix="hometown-")
            self.path = Path(name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            with os.fdopen(handle, "wb") as file:
                file.writelines(pieces)
        except OSError as error:
            raise HometownError(
                f"Could not write a temporary file: {error.strerror}. Set TMPDIR to a folder with room."
            ) from error


@dataclass(frozen=True)
class File:
    """An input file. `name` is the user's spelling of it, and `path` holds wherever a worker runs."""

    name: str
    path: Path
    opener: Callable[[BinaryIO], Any] | None
    temporary: _Temporary | None = None
    unit: str = "line"
    """What a message calls its lines."""

    @classmethod
    def at(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"{path}: this is not a regular file. Save the data to one first.")
        try:
            with path.open("rb") as file:
                magic = file.read(6)
        except OSError as error:
            raise InputError(f"{path}: could not be read: {error.strerror}.") from error
        opener = next((opener for starts, opener in _OPENERS.items() if magic.startswith(starts)), None)
        return cls(str(path), path.resolve(), opener)

    @classmethod
    def holding(cls, pieces: Iterable[bytes], *, name: str, unit: str = "line") -> Self:
        """A temporary file: an archive's member, or a file rewritten so that it can be read in parts."""
        temporary = _Temporary(pieces)
        return replace(cls.at(temporary.path), name=name, temporary=temporary, unit=unit)

    @cached_property
    def head(self) -> bytes:
        return self.first_bytes(HEAD_BYTES)

    @property
    def is_empty(self) -> bool:
        """Whether it holds nothing but white space."""
        return len(self.head) < 4_096 and not self.head.removeprefix(codecs.BOM_UTF8).strip()

    def without_head(self) -> Self:
        """A copy, so that thousands of files do not each hold their first bytes."""
        return replace(self)

    def first_bytes(self, count: int) -> bytes:
        with self.opened() as (_, stream):
            return stream.read(count)

    def plain_size(self) -> int:
        """Once decompressed; for a large file, an estimate from its start."""
        size, plain = self.path.stat().st_size, 0
        if not self.opener:
            return size
        # A decompressor reads ahead of what it has given, gzip's by up to half a MiB.
        enough = 2 * MIB if self.opener is _open_gzip else 2 * HEAD_BYTES
        with self.opened() as (packed, stream):
            while piece := stream.read(MIB):
                plain += len(piece)
                if packed.tell() > enough or plain > _FREE_BYTES:
                    break
            return size * plain // packed.tell()

    @contextmanager
    def opened(self) -> Iterator[tuple[BinaryIO, Any]]:
        """The file itself, and its decompressed bytes."""
        try:
            with self.path.open("rb") as packed, self.opener(packed) if self.opener else packed as stream:
                yield packed, stream
        except (OSError, EOFError, isal_zlib.error, lzma.LZMAError, pyzstd.ZstdError) as error:  # type: ignore[misc]
            cause = "the archive is cut off or damaged" if self.opener else "could not be read"
            raise InputError(f"{self.name}: {cause} ({error}). Copy or download it again.") from error

    def pieces(self, size: int = 4 * MIB, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """The decompressed bytes between two offsets."""
        with self.opened() as (packed, stream), ThreadPoolExecutor(1) as ahead:
            stream.read(start) if self.opener else stream.seek(start)

            def read() -> bytes:
                return stream.read(size if stop is None else min(size, stop - start))

            piece = read()
            while piece:
                start += len(piece)
                check_compression(self.name, packed=packed.tell(), plain=start)
                # Decompressing frees the interpreter, so the next piece is made while this one is parsed.
                coming = ahead.submit(read).result if self.opener and len(piece) == size else read
                yield piece
                piece = coming()

    def plain(self) -> "File":
        """The file, decompressed."""
        return File.holding(self.pieces(), name=self.name) if self.opener else self

    def as_utf8(self, encoding: str) -> "File":
        """The file in UTF-8, with lines that do not end in a carriage return alone."""
        has_mac_line_ends = self.head.count(b"\r") > 3 * self.head.count(b"\n")
        if encoding == "utf-8" and not has_mac_line_ends:
            return self
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), has_mac_line_ends)

        def recoded() -> Iterator[bytes]:
            try:
                yield from (decoder.decode(piece).encode() for piece in self.pieces())
                yield decoder.decode(b"", final=True).encode()
            except UnicodeError:
                raise wrong_encoding(self.name, encoding) from None

        return File.holding(recoded(), name=self.name)


def wrong_encoding(where: str, encoding: str = "utf-8") -> InputError:
    """The error for bytes that are not text."""
    return InputError(
        f"{where}: the bytes are not {encoding.upper()} text. Name the encoding with "
        "--encoding, such as cp1252, cp932 or utf-16, or save the file as UTF-8."
    )


def encoding_named(name: str | None) -> str:
    """Python's own name for an `--encoding`."""
    try:
        "".encode(name or "utf-8")
        return codecs.lookup(name or "utf-8").name.removesuffix("-sig")
    except (LookupError, ValueError):
        raise InputError(f"`--encoding {name}` is unknown. Try utf-8, cp1252, cp932 or utf-16.") from None


class Lines(NamedTuple):
    """How a format's records end."""

    last_end: Callable[[bytes], int]
    """Where the last whole record in some bytes ends; 0 if none does."""
    limit_bytes: int
    advice: str
    """What to do about a line over the limit."""


@dataclass(frozen=True)
class Span:
    """A stretch of a file that holds whole records. With no `stop`, it runs to the file's end."""

    file: File
    lines: Lines
    size: int
    start: int = 0
    stop: int | None = None
    copy: File | None = None
    """Its bytes, where they cannot be sought in the file."""

    @classmethod
    def of(cls, file: File, lines: Lines, start: int = 0) -> Self:
        return cls(file.without_head(), lines, max(file.plain_size() - start, 0), start)

    def split(self, span_bytes: int) -> list["Span"]:
        """Spans of about this size. A compressed file stays whole."""
        if self.file.opener:
            return [self]
        cuts, end = [self.start], self.start + self.size
        with self.file.opened() as (stream, _):
            for target in range(self.start + span_bytes, end, span_bytes):
                window = stream.seek(max(target - _LOOK_BACK_BYTES, cuts[-1]))
                if found := self.lines.last_end(stream.read(target - window)):
                    cuts.append(window + found)
        parts = [replace(self, size=stop - start, start=start, stop=stop) for start, stop in pairwise(cuts)]
        return [*parts, replace(self, size=end - cuts[-1], start=cuts[-1])]

    def unpacked(self, span_bytes: int) -> Iterator["Span"]:
        """Spans of about this size, each with a temporary copy that lasts as long as it does."""
        block_bytes = min(span_bytes, 2 * MIB)
        blocks, start = self.blocks(block_bytes), self.start
        block = next(blocks, b"")
        while block:
            some = chain([block], islice(blocks, span_bytes // block_bytes - 1))
            copy = replace(File.holding(some, name=self.file.name), opener=None)
            block, size = next(blocks, b""), copy.plain_size()
            yield replace(self, size=size, start=start, stop=start + size if block else None, copy=copy)
            start += size

    def blocks(self, block_bytes: int) -> Iterator[bytes]:
        """The span's text, some whole records at a time."""
        data, offset = b"", self.start
        pieces = (
            self.copy.pieces(block_bytes) if self.copy else self.file.pieces(block_bytes, offset, self.stop)
        )
        for piece in pieces:
            data += piece
            self._check_line_lengths(data, offset)
            end = self.lines.last_end(data) if len(piece) == block_bytes else len(data)
            if not end and len(data) > self.lines.limit_bytes:
                end = data.rfind(b"\n") + 1
            block, data, offset = data[:end], data[end:], offset + end
            if block:
                yield block
        if data:
            yield data

    def head(self, size: int = HEAD_BYTES) -> bytes:
        """The first records."""
        return next(self.blocks(size), b"")

    def where(self, line: int) -> str:
        """The file and line, for a message, of a line counted from the span's start."""
        line += sum(piece.count(b"\n") for piece in self.file.pieces(stop=self.start))
        return f"{self.file.name}, {self.file.unit} {line:,}"

    def _check_line_lengths(self, data: bytes, offset: int) -> None:
        start, limit = 0, self.lines.limit_bytes
        while len(data) - start > limit:
            end = data.rfind(b"\n", start, start + limit + 1)
            if end < 0:
                where = replace(self, start=offset + start).where(1)
                raise InputError(f"{where}: it is past the limit of {limit // MIB} MiB. {self.lines.advice}")
            start = end + 1
