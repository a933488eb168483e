"""A connection to a Dask scheduler that notices when nobody is left to do the work."""

import logging
import pickle
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from pathlib import Path
from typing import Any, Self, TypeVar

from hometown.core import process
from hometown.core.errors import HometownError, InputError, import_extra
from hometown.core.files import whole_file
from hometown.core.messages import warn

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_S = 10
_CHECK_EVERY_S = 2
_WAIT_SETTING, _DEFAULT_WAIT = "distributed.scheduler.no-workers-timeout", "15s"


class Cluster:
    """Leaving the `with` block closes the connection."""

    def __init__(self, address: str) -> None:
        self._dask = import_extra("distributed", extra="cluster", needed_for="--scheduler")
        self._address = address
        if process.is_ours():  # it logs a traceback for each fault that one line here reports
            for handler in logging.getLogger("distributed").handlers:
                handler.setLevel(logging.CRITICAL)
        try:
            self._client = self._dask.Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._client.close()

    def map(self, task: Callable[[Item], Result], items: Sequence[Item], scratch: Path) -> Iterator[Result]:
        """Results in the order of the items.

        A task may carry a large model, so workers read it from `scratch` and it is not sent with each item.
        """
        import cloudpickle

        stored = scratch / f"task-{secrets.token_hex(8)}"
        with whole_file(stored, private=False) as draft:
            draft.write_bytes(cloudpickle.dumps(task))
        pool, running = self._client.get_executor(pure=False), deque[Future[Result]]()
        for item in items:
            if self._client.status != "running":
                raise self._lost()
            running.append(pool.submit(_run_stored, stored, item))
        while running:
            yield self._result(running.popleft())

    def _result(self, task: Future[Result]) -> Result:
        """Wait for a task, for as long as the scheduler lives and has a worker."""
        idle_since = None
        while not wait([task], _CHECK_EVERY_S).done:
            if self._has_workers():
                idle_since = None
            elif idle_since is None:
                idle_since = time.monotonic()
                warn(f"Waiting up to {self._patience_s:.0f} s for a Dask worker.")
            elif time.monotonic() - idle_since >= self._patience_s:
                raise HometownError(
                    f"The Dask scheduler at {self._address} has no workers. Start some with `dask worker`. "
                    "To wait longer, set DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT, as in 10min."
                )
        try:
            return task.result()
        except CancelledError:
            raise self._lost() from None
        except self._dask.KilledWorker:
            raise HometownError(
                "Each Dask worker that took one task died. They may need more memory; see their logs."
            ) from None

    @property
    def _patience_s(self) -> float:
        import dask

        return float(dask.utils.parse_timedelta(dask.config.get(_WAIT_SETTING, None) or _DEFAULT_WAIT))

    def _has_workers(self) -> bool:
        if self._client.status != "running":
            raise self._lost()
        try:
            return bool(self._client.nthreads())
        except OSError:
            raise self._lost() from None

    def _lost(self) -> HometownError:
        return HometownError(f"The Dask scheduler at {self._address} has stopped. Start it, and run again.")


def _run_stored(stored: Path, item: object) -> Any:
    try:
        task = pickle.loads(stored.read_bytes())
    except OSError as error:
        raise HometownError(
            f"A Dask worker cannot read {stored.parent}: {error.strerror}. Set TMPDIR to a folder that every "
            "worker sees under the same path, as the same user."
        ) from error
    return task(item)
