"""The one family of exceptions. A message gives the file, the line, the cause and the mend."""

from importlib import import_module
from types import ModuleType

from hometown.core.messages import for_python


class HometownError(Exception):
    """Base of every error that Hometown raises on purpose."""

    @property
    def for_shell(self) -> str:
        """The message as it was written, with flags. Use this to quote it in another message."""
        return super().__str__()

    def __str__(self) -> str:
        return for_python(self.for_shell)


class InputError(HometownError, ValueError):
    """A file, table or option cannot be used as it is."""


class OptionError(InputError):
    """An option's value is out of range. On the command line this is bad usage."""


class ModelError(InputError):
    """A model file is damaged, of the wrong kind, or from a newer release."""


class MissingExtraError(HometownError, ImportError):
    """The job needs an optional dependency that is not installed."""


class CollectError(HometownError):
    """The download stopped before its end. What it bought is saved, and the same call resumes it."""


def import_extra(module: str, *, extra: str, needed_for: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{needed_for} needs the '{extra}' extra. "
            f'In Hometown\'s source folder, run: pip install ".[{extra}]"'
        ) from error
