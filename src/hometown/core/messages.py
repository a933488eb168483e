"""Notes, warnings and progress for the `hometown` logger. They never hold an account id, point or text.

A message is written with flags, and a Python caller sees keywords in their place.

| Written                                   | In Python                                 |
|-------------------------------------------|-------------------------------------------|
| Give --min-count.                         | Give `min_count`.                         |
| Try `--by areas`.                         | Try `by="areas"`.                         |
| Run `hometown train homes --known FILE`.  | Run `hometown.train("homes", known=...)`. |

A flag with a value, and a command, stand between backticks.
"""

import logging
import re
from collections.abc import Iterable, Iterator
from typing import TypeVar

_KEYWORDS = {
    "--from": "start",
    "--to": "end",
    "--visited-from": "visited_start",
    "--visited-to": "visited_end",
    "--column": "columns",
    "-o": "output",
}
_FLAGS = {keyword: flag for flag, keyword in _KEYWORDS.items() if flag.startswith("--")}
_FUNCTIONS = {
    "homes": "find_homes",
    "areas": "find_areas",
    "nationals": "find_nationals",
    "read": "describe_posts",
    "collect": "collect_posts",
}
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FLAG = r"--[a-z]+(?:-[a-z]+)*"
_SHELL_WORDS = re.compile(
    rf"`(?P<quoted>(?:hometown |{_FLAG} )[^`]+)`|(?<![^\s(])(?P<bare>{_FLAG})(?=[.,:;)]*(?:\s|$))"
)


def flag_of(keyword: str) -> str:
    """The command line's name for a keyword."""
    return _FLAGS.get(keyword, "--" + keyword.replace("_", "-"))


def for_python(message: str) -> str:
    """The message with keywords and functions for its flags and commands."""
    return _SHELL_WORDS.sub(
        lambda found: f"`{_keyword(found['bare']) if found['bare'] else _code(found['quoted'])}`",
        printable(message),
    )


def _keyword(flag: str) -> str:
    return _KEYWORDS.get(flag, flag.removeprefix("--").replace("-", "_"))


def _code(shell: str) -> str:
    command, *options = re.split(rf"(?:^| )({_FLAG}|-o)(?: |$)", shell.replace(" --", "  --"))
    pairs = zip(options[::2], options[1::2], strict=True)
    keywords = [f"{_keyword(flag)}={_value(value.strip())}" for flag, value in pairs]
    if not command:
        return ", ".join(keywords)
    _, name, *arguments = command.split()
    return f"hometown.{_FUNCTIONS.get(name, name)}({', '.join([*map(_value, arguments), *keywords])})"


def _value(word: str) -> str:
    if "=" in word:
        return "{" + ": ".join(_value(part) if part else '""' for part in word.split("=", 1)) + "}"
    if word.isalpha() and word.isupper() and len(word) > 2:  # FILE or NAME, but not a country's code
        return "..."
    return word if re.fullmatch(r"\d+(\.\d+)?", word) else f'"{word}"' if word else "True"


def printable(message: str) -> str:
    """A message without the control characters by which a name in a file could steer a terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", message)


T = TypeVar("T")

log = logging.getLogger("hometown")


def note(message: str) -> None:
    """Tell what happened. Python callers see it at logging level INFO."""
    log.info(for_python(message), extra={"for_shell": message})


def finding(message: str) -> None:
    """Tell a result that is not in the table. It is a note, which the command line prints with the table."""
    log.info(for_python(message), extra={"for_shell": message, "is_finding": True})


def warn(message: str) -> None:
    """Tell something that bears on the result. Python callers see it by default."""
    log.warning(for_python(message), extra={"for_shell": message})


def track(items: Iterable[T], *, total: int, label: str) -> Iterator[T]:
    """Pass items through, reporting progress at level DEBUG."""
    log.debug(label, extra={"progress": (0, total)})
    for done, item in enumerate(items, 1):
        log.debug(label, extra={"progress": (done, total)})
        yield item
