"""When the next request may go: within the rate limits, and later after each failure."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from statistics import median
from typing import Protocol, TypeVar

import httpx

from hometown.core.errors import CollectError
from hometown.core.messages import note

Answer = TypeVar("Answer")

_MARGIN_S = 1.0
_NOTICEABLE_S = 30
_MOST_TRIES, _MOST_PATIENT_TRIES = 9, 20
_LONGEST_BACK_OFF_S = 15 * 60


class Clock(Protocol):
    """What the `time` module offers. Tests replace it."""

    def time(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


@dataclass(frozen=True)
class RateLimits:
    """What a network allows."""

    network: str
    gap_s: float
    """Between any two requests."""
    requests: int
    """In one window."""
    window_s: float
    longest_wait_s: float
    """No limit lasts longer, whatever a header or a reset clock says."""
    header_prefix: str


class Pacer:
    """Spaces requests, by its own record and by the service's headers. Each bucket has its own window."""

    def __init__(self, limits: RateLimits, clock: Clock, earlier: Mapping[str, Sequence[float]]) -> None:
        """`earlier` holds the times of earlier runs' requests, by bucket."""
        self._limits, self._clock = limits, clock
        now = clock.time()
        self._answered: dict[str, deque[float]] = defaultdict(partial(deque, maxlen=limits.requests))
        for bucket, times in earlier.items():
            self._answered[bucket].extend(min(at, now) for at in times)
        self._closed_until: dict[str, float] = defaultdict(float)
        # A killed run's last request is on no record.
        self._last_request_at = now if any(earlier.values()) else 0.0
        self._policy_gap_s = 0.0

    def send(self, request: Callable[[], httpx.Response], bucket: str) -> httpx.Response:
        """Make the request as soon as it is allowed."""
        self._wait(bucket)
        try:
            response = request()
        finally:
            self._last_request_at = self._clock.time()
            self._answered[bucket].append(self._last_request_at)
        self._read_headers(response, bucket)
        return response

    def seconds_per_request(self, bucket: str) -> float:
        """The pace to expect: that of the requests so far, unless a limit is slower."""
        limits = self._limits
        gaps = [late - early for early, late in pairwise(self._answered[bucket])]
        return max(median(gaps or [0]), limits.gap_s, limits.window_s / limits.requests, self._policy_gap_s)

    def _wait(self, bucket: str) -> None:
        limits, answered = self._limits, self._answered[bucket]
        opens = max(self._closed_until.pop(bucket, 0.0), self._last_request_at + limits.gap_s)
        if len(answered) == limits.requests:
            opens = max(opens, answered[0] + limits.window_s + _MARGIN_S)
        wait_s = min(opens - self._clock.time(), limits.longest_wait_s + _MARGIN_S)
        if wait_s >= _NOTICEABLE_S:
            note(f"Waiting {wait_s:.0f} s for {limits.network}'s rate limit.")
        if wait_s > 0:
            self._clock.sleep(wait_s)

    def _read_headers(self, response: httpx.Response, bucket: str) -> None:
        remaining, reset, policy = (
            response.headers.get(self._limits.header_prefix + name, "")
            for name in ("remaining", "reset", "policy")
        )
        requests, _, window_s = map(_whole, policy.partition(";w="))
        if requests:
            self._policy_gap_s = window_s / requests
        retry_after_s = _whole(response.headers.get("retry-after", ""))
        if response.status_code == 429 or remaining == "0":
            # With requests remaining, a 429 is for the gap between two, and the window is still open.
            reset_at = 0.0 if _whole(remaining) else _whole(reset)
            self._closed_until[bucket] = max(reset_at, self._last_request_at + retry_after_s) + _MARGIN_S
        elif retry_after_s:
            self._closed_until[bucket] = self._last_request_at + retry_after_s


def _whole(header: str) -> float:
    return float(header) if header.isdecimal() else 0.0


class PassingError(Exception):
    """A failure that another try may mend. A `patient` one, such as a rate limit, gets more tries."""

    def __init__(self, cause: str, *, patient: bool = False) -> None:
        super().__init__(cause)
        self.most_tries = _MOST_PATIENT_TRIES if patient else _MOST_TRIES


class GaveUpError(CollectError):
    """Every try failed."""


def retried(attempt: Callable[[], Answer], clock: Clock) -> Answer:
    """Call again after each `PassingError`, with waits that double from a second."""
    tries: dict[int, int] = defaultdict(int)
    while True:
        try:
            return attempt()
        except PassingError as failure:
            tries[failure.most_tries] += 1
            if (so_far := tries[failure.most_tries]) >= failure.most_tries:
                raise GaveUpError(
                    f"{failure}, after {so_far} tries. What was collected is saved; run the same command "
                    "to resume."
                ) from None
            note(f"{failure}; trying again.")
            clock.sleep(min(2 ** (so_far - 1), _LONGEST_BACK_OFF_S))
