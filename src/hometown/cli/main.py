"""The commands, what each way of ending prints and returns, and the notes and progress on stderr."""

import gc
import logging
import signal
import sys
import time
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from hometown import __version__
from hometown.core import process
from hometown.core.errors import HometownError, OptionError
from hometown.core.messages import log, printable

_QUIET_S = 1.5
_LOG_EVERY_S = 10.0

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

app = App(
    name="hometown",
    help="Where the people in a social-media corpus live, with honest probabilities.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
train = App(name="train", help="Fit a model on your own labels.", sort_key=8)
evaluate = App(name="evaluate", help="Score methods on accounts that fitting never saw.", sort_key=9)

# A command's module loads only when the command runs. It has the command's name, but for these.
_MODULES = {
    "work": "homes",
    "sample": "nationals",
    "flows": "count",
    "visitors": "count",
    "displacement": "count",
}
for order, (name, summary) in enumerate(
    {
        "demo": "Run a whole study on a simulated population.",
        "read": "Say what a corpus holds, and convert it to Parquet.",
        "homes": "Find each account's home, to 100 m, from geotags.",
        "areas": "Find each account's home area from words, mentions and weather.",
        "nationals": "Keep the accounts that belong to a country.",
        "count": "Count residents by zone, for a publishable table, map or report.",
        "flows": "Count commuters, visitors or movers by origin and destination.",
        "visitors": "Count the accounts seen in each zone, and the share who live elsewhere.",
        "displacement": "Follow the share of residents who are away from home round an event.",
        "sample": "Draw accounts and write a page for labelling them.",
        "collect": "Download a country's or a city's posts from the X API.",
    }.items()
):
    app.command(f"hometown.cli.{_MODULES.get(name, name)}:{name}", name=name, help=summary, sort_key=order)
for kind, finder in {
    "homes": "homes",
    "work": "homes --work",
    "areas": "areas",
    "nationals": "nationals",
}.items():
    module = f"hometown.cli.{_MODULES.get(kind, kind)}"
    train.command(f"{module}:train_{kind}", name=kind, help=f"Fit a model for `hometown {finder}`.")
    evaluate.command(
        f"{module}:evaluate_{kind}", name=kind, help=f"Score the methods of `hometown {finder}`."
    )
app.command(train)
app.command(evaluate)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. Returns 0, 1 for bad input, 2 for bad usage, or 130 when interrupted."""
    notes, level = _StderrNotes(), log.level
    log.addHandler(notes)
    log.setLevel(logging.DEBUG)
    try:
        app(arguments, exit_on_error=False)
    except CycloptsError:
        return 2
    except HometownError as error:
        log.error(f"error: {error.for_shell}")
        return 2 if isinstance(error, OptionError) else 1
    except OSError as error:
        log.error(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        log.error("Interrupted.")
        return 130
    finally:
        log.removeHandler(notes)
        log.setLevel(level)
    return 0


def _stop(*_: object) -> NoReturn:
    """Ctrl-C, a polite kill and a closed terminal all clean up, and a second one cannot cut that short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def run() -> NoReturn:
    """The `hometown` program."""
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    process.take_over()
    status = main()
    gc.freeze()
    sys.exit(status)


class _StderrNotes(logging.Handler):
    """Progress appears once work has run a while: a line that rewrites itself, or a sparse log."""

    def __init__(self) -> None:
        super().__init__()
        self._next_progress = time.monotonic() + _QUIET_S
        self._width = 0

    def emit(self, record: logging.LogRecord) -> None:
        done, total = getattr(record, "progress", (0, None))
        self.clear()
        if total is None:
            print(printable(getattr(record, "for_shell", record.getMessage())), file=sys.stderr)
        elif 0 < done < total and time.monotonic() >= self._next_progress:
            self._show(f"{record.getMessage()}: {done / total:.0%}")

    def _show(self, line: str) -> None:
        if sys.stderr.isatty():
            print(line, end="\r", file=sys.stderr, flush=True)
            self._width = len(line)
        else:
            print(line, file=sys.stderr)
            self._next_progress = time.monotonic() + _LOG_EVERY_S

    def clear(self) -> None:
        """Wipe the progress line."""
        if self._width:
            print(" " * self._width, end="\r", file=sys.stderr, flush=True)
            self._width = 0
