"""Ways to put a stream of jobs through the stages. Each yields them in their order."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeAlias

from depthsight.pipeline.job import Job
from depthsight.pipeline.stages import Stages
from depthsight.threads import batches, threaded

Scheduler: TypeAlias = Callable[[Stages, Iterable[Job]], Iterator[Job]]

_MOST_THREADS = 16


def in_turn(stages: Stages, jobs: Iterable[Job]) -> Iterator[Job]:
    """Finish each job before asking for the next: the least delay, for a live camera."""
    for job in jobs:
        yield from stages.all([job])


def overlapped(stages: Stages, jobs: Iterable[Job]) -> Iterator[Job]:
    """Read the next frames and encode the last ones on other threads while the network runs."""
    cores = min(stages.settings.threads or os.cpu_count() or 1, _MOST_THREADS)
    threads = max(2, cores // 4 if stages.batch == 1 else cores // 2)
    ahead = max(stages.batch, threads + 1)
    read = threaded(stages.read, jobs, threads, ahead)
    segmented = chain.from_iterable(map(stages.segment, batches(read, stages.batch)))
    return threaded(stages.encode, segmented, threads, ahead, eager=True)
