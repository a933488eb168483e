"""Keeping to X's rate limits, on a clock that tests can replace."""

import time
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Protocol

from hometown.core.messages import note

GAP_S = 1.0
WINDOW_S = 15 * 60
REQUESTS_PER_WINDOW = 300
_MARGIN_S = 1.0
_NOTICEABLE_S = 30


class Clock(Protocol):
    """What the `time` module offers."""

    def time(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


SYSTEM_CLOCK: Clock = time


class Pacer:
    """Spaces the requests to one endpoint, by its own record and by the service's headers."""

    def __init__(self, clock: Clock, earlier: Iterable[float]) -> None:
        self._clock = clock
        now = clock.time()
        self._answered = deque((min(at, now) for at in earlier), maxlen=REQUESTS_PER_WINDOW)
        self._closed_until = 0.0

    def wait(self, last_request_at: float) -> None:
        """Sleep until a request is allowed, given the time of the last one to any endpoint."""
        opens = max(self._closed_until, last_request_at + GAP_S)
        if len(self._answered) == REQUESTS_PER_WINDOW:
            opens = max(opens, self._answered[0] + WINDOW_S + _MARGIN_S)
        # No limit lasts past one window, whatever a header or a reset clock says.
        wait_s = min(opens - self._clock.time(), WINDOW_S + _MARGIN_S)
        if wait_s >= _NOTICEABLE_S:
            note(f"Waiting {wait_s:.0f} s for X's rate limit.")
        if wait_s > 0:
            self._clock.sleep(wait_s)

    def record(self, headers: Mapping[str, str], *, limited: bool) -> None:
        """Take in an answer; `limited` if it was a 429."""
        now = self._clock.time()
        self._answered.append(now)
        self._closed_until = 0.0
        remaining = headers.get("x-rate-limit-remaining", "")
        if limited or remaining == "0":
            # With requests remaining, a 429 is the limit of one a second, and the window is still open.
            reset = 0.0 if _whole(remaining) else _whole(headers.get("x-rate-limit-reset", ""))
            self._closed_until = max(reset, now + _whole(headers.get("retry-after", ""))) + _MARGIN_S


def _whole(header: str) -> float:
    return float(header) if header.isdecimal() else 0.0
