"""Running the stages on the workers of a Dask cluster.

Workers read the inputs and send back the files' content. Only the client writes, so a task that
Dask runs again after losing a worker cannot write a frame twice.
"""

import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from depthsight.errors import InputError, ModelError, needs_extra
from depthsight.pipeline.job import Job
from depthsight.pipeline.settings import Settings
from depthsight.pipeline.stages import Stages
from depthsight.threads import batches

_CONNECT_SECONDS = 10
_TASKS_A_THREAD = 4
_LEAST_TASKS = 16
_RECOUNT = 64  # tasks between two looks at the cluster's size
_network = threading.Lock()


def on_cluster(address: str, stages: Stages, jobs: Iterable[Job]) -> Iterator[Job]:
    """A scheduler that keeps a few tasks in flight for each thread of the cluster."""
    settings = stages.settings.absolute()
    identities = settings.model_identity(), settings.identity()
    running: deque[tuple[list[Job], Any]] = deque()
    with _connect(address) as client:
        for count, batch in enumerate(batches(jobs, stages.batch)):
            if count % _RECOUNT == 0:
                room = max(_LEAST_TASKS, _TASKS_A_THREAD * sum(client.nthreads().values()))
            task = None
            if any(job.open for job in batch):
                task = client.submit(_Task(settings, *identities, batch), pure=False)
            running.append((batch, task))
            while len(running) > room:
                yield from _outcome(*running.popleft())
        while running:
            yield from _outcome(*running.popleft())


def _connect(address: str) -> Any:
    with needs_extra("cluster", "--cluster"):
        from distributed import Client
    advice = "give the address that `dask scheduler` printed, such as tcp://HOST:8786."
    if not address.strip():  # Client would start a cluster of its own
        raise InputError(f"--cluster is empty; {advice}")
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers ({error}); {advice}") from error
    if not client.nthreads():
        print(f"Waiting for a worker: start `dask worker {address}`.", file=sys.stderr)
    return client


def _outcome(batch: list[Job], task: Any) -> list[Job]:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError

    if task is None:
        return batch
    try:
        done = task.result()
    except KilledWorker:
        for job in (job for job in batch if job.open):
            job.error = f"{job.title}: several workers died on it; give them more memory."
        return batch
    except FutureCancelledError as error:
        raise InputError(
            "The Dask scheduler was lost. Run the same command again to go on from here."
        ) from error
    except ModuleNotFoundError as error:
        raise ModelError(
            f"A worker lacks {error.name}; install depthsight there, with the same extras."
        ) from error
    return [replace(new, pending=old.pending) for old, new in zip(batch, done, strict=True)]


class _Task:
    """A callable and no dataclass, so that Dask does not look inside it for other tasks."""

    __name__ = "segment"

    def __init__(self, settings: Settings, model: str, run: str, jobs: list[Job]) -> None:
        self.settings, self.model, self.run, self.jobs = settings, model, run, jobs

    def __call__(self) -> list[Job]:
        with _network:
            stages = _stages(self.settings, self.model, self.run)
        jobs = [stages.read(replace(job)) for job in self.jobs]
        with _network:
            stages.segment(jobs)
        small = {"pending": None, "frame": None, "scene": None, "objects": None}
        return [replace(stages.encode(job), **small) for job in jobs]  # type: ignore[arg-type]


@lru_cache(maxsize=2)
def _stages(settings: Settings, model: str, run: str) -> Stages:
    """A worker keeps its model for as long as `run`, the client's identity, stays the same."""
    settings.check()
    if settings.model_identity() != model:
        raise ModelError(
            f"{settings.model}: a worker has another version of this model or of depthsight; "
            "install the same on every machine."
        )
    return Stages(settings)
