"""Runs independent jobs on this machine's cores, or on a Dask cluster."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing, contextmanager
from importlib.metadata import version
from itertools import chain, islice
from multiprocessing import Pipe
from typing import Any, Protocol, TypeVar

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from plantrank.config.plant import Config
from plantrank.errors import PlantrankError, UsageError
from plantrank.runs.child import end_with_parent

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_MAX_WORKERS = 8  # each holds its own copy of the libraries; further cores go to threads within them
_SECONDS_BEFORE_WORKERS = 20.0  # starting them costs several seconds, which short work never wins back
_CLUSTER_TIMEOUT_SECONDS = 30


class Executor(Protocol):
    def map(self, function: Callable[[Job, int], Answer], jobs: Iterable[Job]) -> Iterator[Answer]:
        """`function(job, n_jobs)` for each job: in order, lazily, and only a few jobs ahead.

        The function must be importable, and its answer must not depend on `n_jobs`.
        """

    def close(self) -> None: ...


@contextmanager
def open_executor(config: Config) -> Iterator[Executor]:
    settings = config.compute
    executor = DaskExecutor(settings.dask) if settings.dask else LocalExecutor(settings.cores or cpu_count())
    with closing(executor):
        yield executor


class LocalExecutor:
    """Jobs start here, one at a time with every core. A long series moves on to worker processes."""

    def __init__(self, cores: int, seconds_before_workers: float = _SECONDS_BEFORE_WORKERS) -> None:
        self._cores = cores
        self._workers = min(cores, _MAX_WORKERS)
        self._seconds_before_workers = seconds_before_workers
        self._pool: ProcessPoolExecutor | None = None

    def map(self, function: Callable[[Job, int], Answer], jobs: Iterable[Job]) -> Iterator[Answer]:
        remaining = iter(jobs)
        while (self._workers < 2 or self._seconds_before_workers >= 0) and (
            one := list(islice(remaining, 1))
        ):
            started = time.monotonic()
            answer = _run(function, one[0], self._cores)
            self._seconds_before_workers -= time.monotonic() - started
            yield answer
        upcoming = list(islice(remaining, 2 * self._workers))
        if len(upcoming) < 2 * self._workers:  # too few to keep workers busy
            yield from (_run(function, job, self._cores) for job in upcoming)
        else:
            yield from self._in_workers(function, chain(upcoming, remaining))

    def _in_workers(self, function: Callable[[Job, int], Answer], jobs: Iterator[Job]) -> Iterator[Answer]:
        def submit(job: Job) -> Any:
            if self._pool is None:
                self._lifeline = Pipe(duplex=False)
                self._pool = ProcessPoolExecutor(
                    self._workers, initializer=end_with_parent, initargs=(self._lifeline[0],)
                )
            try:
                return self._pool.submit(_run, function, job, self._cores // self._workers)
            except BrokenExecutor:
                self.close()
                return submit(job)

        for job, future in _submitted_ahead(submit, jobs, 2 * self._workers):
            try:
                yield future.result()
            except BrokenExecutor:  # a worker was lost, often for want of memory: do its job alone
                yield _run(function, job, self._cores)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


class DaskExecutor:
    """A job travels inside its task, so the scheduler can hand a lost worker's jobs to another."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._client: Any = None

    def map(self, function: Callable[[Job, int], Answer], jobs: Iterable[Job]) -> Iterator[Answer]:
        remaining = iter(jobs)
        first = list(islice(remaining, 1))
        if not first:  # with nothing to measure, a cluster that is down does not matter
            return
        client = self._connected()
        release = version("plantrank")

        def submit(job: Job) -> Any:
            return client.submit(_run_on_cluster, release, _Call(function, job), pure=False)

        ahead = 2 * max(1, sum(client.nthreads().values()))
        for _, future in _submitted_ahead(submit, chain(first, remaining), ahead):
            yield self._answer(future)

    def _answer(self, future: Any) -> Any:
        from distributed import KilledWorker

        try:
            while not future.done():
                try:
                    future.exception(timeout=_CLUSTER_TIMEOUT_SECONDS)  # only waits
                except TimeoutError:
                    self._connected()  # without a worker the job would wait for ever
            return future.result()
        except CancelledError:
            raise PlantrankError(f"the connection to the Dask cluster at {self._address} was lost") from None
        except KilledWorker:
            raise PlantrankError(
                f"a window killed each worker of the Dask cluster at {self._address} that tried it; "
                "they may need more memory"
            ) from None

    def _connected(self) -> Any:
        try:
            from distributed import Client
        except ImportError:
            raise UsageError("compute.dask needs the extra: pip install 'plantrank[dask]'") from None
        try:
            if self._client is None:
                self._client = Client(self._address, timeout=_CLUSTER_TIMEOUT_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, timeout=_CLUSTER_TIMEOUT_SECONDS)
        except (OSError, ValueError) as error:
            raise PlantrankError(f"the Dask cluster at {self._address} cannot be used: {error}") from None
        return self._client

    def close(self) -> None:
        if self._client is not None:
            self._client.close()


class _Call:
    """Opaque to Dask, which would otherwise search a job's lists and tuples for tasks of its own."""

    def __init__(self, function: Callable[[Any, int], Any], job: Any) -> None:
        self.function = function
        self.job = job


def _run_on_cluster(release: str, call: _Call) -> Any:
    if version("plantrank") != release:
        raise PlantrankError(f"a Dask worker has plantrank {version('plantrank')}; install {release} there")
    return _run(call.function, call.job, 1)


def _run(function: Callable[[Job, int], Answer], job: Job, n_jobs: int) -> Answer:
    with threadpool_limits(1, user_api="blas"):  # its sums depend on the number of threads
        return function(job, n_jobs)


def _submitted_ahead(submit: Callable[[Job], Any], jobs: Iterator[Job], ahead: int) -> Iterator[Any]:
    """Each job with its future, while the next `ahead` are already under way."""
    started = deque((job, submit(job)) for job in islice(jobs, ahead))
    try:
        while started:
            started.extend((job, submit(job)) for job in islice(jobs, 1))
            yield started.popleft()
    finally:
        for _, future in started:
            future.cancel()
