"""Runs independent tasks on local threads, local processes or a Dask cluster."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Self, TypeVar

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from hometown.core import process
from hometown.core.cluster import Cluster
from hometown.core.errors import HometownError
from hometown.core.messages import track

Item = TypeVar("Item")
Result = TypeVar("Result")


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
    def _cluster(self) -> Cluster:
        return self._pools.enter_context(Cluster(str(self.scheduler)))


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
