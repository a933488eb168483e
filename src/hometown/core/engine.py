"""Runs independent tasks on local threads, local processes or a Dask cluster."""

import logging
import pickle
import secrets
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from hometown.core import process
from hometown.core.errors import HometownError, InputError, import_extra
from hometown.core.files import whole_file
from hometown.core.messages import track, warn

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_S = 10
_CHECK_EVERY_S = 2
_WAIT_SETTING, _DEFAULT_WAIT = "distributed.scheduler.no-workers-timeout", "15s"


class Engine:
    """The workers and temporary folder of one job. Leaving the `with` block removes both."""

    def __init__(self, scheduler: str | None = None) -> None:
        self.scheduler = scheduler
        self.workers = pl.thread_pool_size()
        self._pools = ExitStack()
        self._folders = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._folders:  # last, so that no worker is still writing there
            self._pools.close()

    @cached_property
    def scratch(self) -> Path:
        """A folder under TMPDIR that only its owner can open."""
        return Path(self._folders.enter_context(tempfile.TemporaryDirectory(prefix="hometown-")))

    def map(
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        *,
        label: str,
        holds_gil: bool = False,
        count: int = 0,
    ) -> Iterator[Result]:
        """Results in the order of the items. Tasks that hold the interpreter lock get processes.

        Items may be made as workers come free. `count` then tells about how many there will be.
        """
        count = len(items) if isinstance(items, Sized) else count
        if self.scheduler:
            results = self._cluster.map(task, list(items), self.scratch)
        elif count <= 1:
            results = map(task, items)
        elif holds_gil and self.workers > 1:
            results = self._on_processes(task, items)
        else:
            results = _in_order(self._threads, task, items, ahead=2 * self.workers)
        return track(results, total=count, label=label)

    @cached_property
    def _threads(self) -> Executor:
        # Every core has a task already; BLAS's own threads would only spin beside them.
        self._pools.enter_context(threadpool_limits(1, user_api="blas"))
        # Once it has freed a block this large, glibc reuses tasks' arrays instead of mapping each anew.
        np.empty(31 * 2**20, np.uint8)
        pool = ThreadPoolExecutor(self.workers)
        self._pools.callback(pool.shutdown, cancel_futures=True)
        return pool

    def _on_processes(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """This process is one of the workers, so the work starts while the others are loading.

        Those end with the last task, since idle ones would hold 200 MB each.
        """
        # Unlike multiprocessing, loky does not run the caller's script again in each worker.
        from joblib.externals.loky import ProcessPoolExecutor

        one_thread, threads = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}, self._threads
        pool = ProcessPoolExecutor(self.workers - 1, initializer=process.take_over, env=one_thread)
        self._pools.callback(pool.shutdown, kill_workers=True)
        is_busy_here = Lock()

        def here_or_there(item: Item) -> Result:
            if not is_busy_here.acquire(blocking=False):
                return pool.submit(task, item).result()
            try:
                return task(item)
            finally:
                is_busy_here.release()

        try:
            yield from _in_order(threads, here_or_there, items, ahead=2 * self.workers)
        except BrokenExecutor as error:
            raise HometownError(
                "A worker process was killed, perhaps for lack of memory. Run again, with fewer workers if "
                "so: set POLARS_MAX_THREADS."
            ) from error
        pool.shutdown(kill_workers=True)

    @cached_property
    def _cluster(self) -> "_Cluster":
        return self._pools.enter_context(closing(_Cluster(str(self.scheduler))))


def _in_order(
    pool: Executor, task: Callable[[Item], Result], items: Iterable[Item], *, ahead: int
) -> Iterator[Result]:
    """Like `pool.map`, but finished results cannot pile up in memory."""
    running: deque[Future[Result]] = deque()
    for item in items:
        if len(running) == ahead:
            yield running.popleft().result()
        running.append(pool.submit(task, item))
    while running:
        yield running.popleft().result()


@contextmanager
def importing(module: str | None) -> Iterator[None]:
    """Do a slow import on a thread while Polars reads. A plain import within the block waits for it."""
    with ThreadPoolExecutor(1) as beside:
        if module:
            beside.submit(import_module, module)  # a failure is raised again by the plain import
        yield


class _Cluster:
    """A connection to a Dask scheduler that notices when nobody is left to do the work."""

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

    def close(self) -> None:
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
