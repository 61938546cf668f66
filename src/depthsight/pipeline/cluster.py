"""Running the stages on the workers of a Dask cluster.

Workers read the inputs and send back the files' content. Only the client writes, so a task that
Dask runs again after losing a worker cannot write a frame twice.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from depthsight.errors import InputError, ModelError, needs_extra
from depthsight.model.cache import digest
from depthsight.pipeline.job import Job
from depthsight.pipeline.settings import Settings
from depthsight.pipeline.stages import Stages
from depthsight.scene import Scene
from depthsight.threads import batches

_CONNECT_SECONDS = 10
_TASKS_A_THREAD = 4
_LEAST_TASKS = 16
_RECOUNT = 64  # tasks between two looks at the cluster's size
_LOST = "The Dask scheduler was lost. Run the same command again to go on from here."
_network = threading.Lock()


def on_cluster(
    address: str, say: Callable[[str], None], stages: Stages, jobs: Iterable[Job]
) -> Generator[Job]:
    """Yield the jobs in order, with a few tasks in flight for each thread of the cluster."""
    settings = stages.settings.absolute()
    worker = _Worker(settings, _shared_identity(settings), settings.identity(), stages.extract)
    running: deque[tuple[list[Job], Any]] = deque()
    with _connect(address) as client:
        if not _threads(client):
            say(f"Waiting for a worker: start `dask worker {address}`.")
        size = 1 if settings.device == "cpu" else _result(_submit(client, worker.batch))
        for count, batch in enumerate(batches(jobs, size)):
            if count % _RECOUNT == 0:
                room = max(_LEAST_TASKS, _TASKS_A_THREAD * _threads(client))
            task = None
            if any(job.open for job in batch):
                task = _submit(client, partial(worker.segment, batch))
            running.append((batch, task))
            while len(running) > room:
                yield from _outcome(*running.popleft())
        while running:
            yield from _outcome(*running.popleft())


def _connect(address: str) -> Any:
    with needs_extra("cluster", "--cluster"):
        from distributed import Client
    for name in ("distributed", "distributed.client"):  # they log tracebacks of what they raise
        logging.getLogger(name).setLevel(logging.CRITICAL)
    advice = "give the address that `dask scheduler` printed, such as tcp://HOST:8786."
    if not address.strip():  # Client would start a cluster of its own
        raise InputError(f"--cluster is empty; {advice}")
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers ({error}); {advice}") from error


@contextmanager
def _reaching(client: Any) -> Iterator[None]:
    from distributed.client import ClosedClientError

    if client.status != "running":
        raise InputError(_LOST)
    try:
        yield
    except (OSError, ClosedClientError) as error:
        raise InputError(_LOST) from error


def _threads(client: Any) -> int:
    with _reaching(client):
        return int(sum(client.nthreads().values()))


def _submit(client: Any, work: Callable[[], object]) -> Any:
    with _reaching(client):
        return client.submit(work, pure=False)


def _outcome(batch: list[Job], task: Any) -> list[Job]:
    from distributed import KilledWorker

    if task is None:
        return batch
    try:
        done = _result(task)
    except KilledWorker:
        for job in (job for job in batch if job.open):
            job.error = f"{job.title}: several workers died on it; give them more memory."
        return batch
    return [replace(new, pending=old.pending) for old, new in zip(batch, done, strict=True)]


def _result(task: Any) -> Any:
    from distributed.client import FutureCancelledError

    try:
        return task.result()
    except FutureCancelledError as error:
        raise InputError(_LOST) from error
    except ModuleNotFoundError as error:
        raise ModelError(
            f"A worker lacks {error.name}; install depthsight there, with the same extras."
        ) from error


class _Worker:
    """What a worker is asked. No dataclass, so that Dask does not look inside it for tasks."""

    def __init__(
        self, settings: Settings, model: str, run: str, extract: Callable[[Scene], object] | None
    ) -> None:
        self.stages, self.extract = partial(_stages, settings, model, run), extract

    def batch(self) -> int:
        with _network:
            return self.stages().batch

    def segment(self, jobs: list[Job]) -> list[Job]:
        with _network:
            stages = self.stages()
        jobs = [stages.read(replace(job)) for job in jobs]
        with _network:
            stages.segment(jobs)
        stages = copy(stages)  # other runs share the worker's
        stages.extract = self.extract
        return [replace(stages.encode(job), pending=None, frame=None, scene=None) for job in jobs]


def _shared_identity(settings: Settings) -> str:
    """A name for the content of what every machine has a copy of."""
    return digest(settings.model_identity(), settings.gallery_file())


@lru_cache(maxsize=2)
def _stages(settings: Settings, model: str, run: str) -> Stages:
    """A worker keeps its model for as long as `run`, the client's identity, stays the same."""
    settings.check()
    if _shared_identity(settings) != model:
        raise ModelError(
            f"{settings.model}: a worker has another version of this model, of the gallery or of "
            "depthsight; install the same on every machine."
        )
    return Stages(settings)
