"""What `collect` knows to be missing from a folder, which every command that reads the folder repeats."""

from collections.abc import Sequence
from pathlib import Path

from hometown.core.files import write_text
from hometown.core.messages import warn

CAVEATS_FILE = "_caveats.txt"


def write_caveats(folder: Path, sentences: Sequence[str]) -> None:
    """Replace the folder's caveats. With none, it has no such file."""
    if sentences:
        write_text("".join(f"{sentence}\n" for sentence in sentences), folder / CAVEATS_FILE, private=True)
    else:
        (folder / CAVEATS_FILE).unlink(missing_ok=True)


def tell_caveats(source: Path) -> None:
    """Warn of those of a folder, and of the folders in it."""
    for path in sorted(source.rglob(CAVEATS_FILE)) if source.is_dir() else ():
        for sentence in path.read_text(encoding="utf-8", errors="replace").splitlines():
            warn(f"{path.parent}: {sentence}")
