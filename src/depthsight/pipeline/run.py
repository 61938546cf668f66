"""A whole run: list, resume, compute, write."""

from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing

from depthsight.errors import InputError
from depthsight.model.cache import digest
from depthsight.pipeline.cluster import on_cluster
from depthsight.pipeline.job import Job
from depthsight.pipeline.results import ResultFolder
from depthsight.pipeline.settings import Settings
from depthsight.pipeline.sinks import Destination, feed
from depthsight.pipeline.sources import Sources
from depthsight.pipeline.stages import Stages
from depthsight.threads import prefetched, threaded


def run_files(
    sources: Sources,
    stages: Stages,
    destination: Destination,
    *,
    cluster: str | None = None,
    limit: int | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> Generator[Job]:
    """Yield each frame of `sources` once it is written or has failed, in constant memory.

    `say` gets the reason for a long wait.
    """
    sources.check()
    stages.settings.check()
    destination.check(sources.paths)
    if destination.mcap is not None and sources.are_several:
        raise InputError("--mcap keeps one recording's clock; give it one input at a time.")
    if stages.settings.track and cluster is not None:
        raise InputError(
            "--track needs each frame's result for the next, so a cluster cannot share the work; "
            "leave out one of the two."
        )
    sources = sources if cluster is None else sources.absolute()
    store = _store(stages, destination)
    identity = stages.settings.identity()

    def listed() -> Generator[Job]:
        jobs = _first(sources.jobs(identity), limit)
        return _chained(jobs) if stages.settings.track else jobs

    jobs = listed()
    if store is not None:
        sequences = _finished(listed(), store) if stages.settings.track else None
        jobs = _resumed(jobs, store, sequences, keep_apart=not sources.is_one_frame)
    with ExitStack() as stack:
        write = _writer(store, destination, stack, stages.settings)
        computed = stack.enter_context(closing(compute(jobs, stages, cluster, say)))
        ahead = stages.batch + 1 if cluster is None else 2
        # Closed before the sinks are, so that no thread still writes to them.
        written = threaded(write, computed, 1, ahead, eager=True)
        yield from stack.enter_context(closing(written))


def compute(
    jobs: Iterable[Job],
    stages: Stages,
    cluster: str | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> Generator[Job]:
    """Yield the jobs in order, each open one with its outcome: computed here, or on a cluster."""
    with closing(prefetched(jobs, 2)) as listed:
        if cluster is None:
            yield from stages.overlapped(listed)
        else:
            yield from on_cluster(cluster, say, stages, listed)


def run_live(jobs: Iterable[Job], stages: Stages, destination: Destination) -> Generator[Job]:
    """Yield each job as soon as it is done, and only then take the next.

    However a live run ends, its recordings are completed, since its frames cannot be had again.
    """
    stages.settings.check()
    store = _store(stages, destination)
    with closing(ExitStack()) as stack:
        write = _writer(store, destination, stack, stages.settings)
        yield from map(write, map(stages.finish, jobs))


def _store(stages: Stages, destination: Destination) -> ResultFolder | None:
    if destination.out is None:
        return None
    return ResultFolder(destination.out, stages.settings, overwrite=destination.overwrite)


def _first(jobs: Iterable[Job], limit: int | None) -> Generator[Job]:
    """Up to the `limit`th frame; what is left out does not count."""
    frames = 0
    for job in jobs:
        yield job
        if (frames := frames + (job.pending is not None)) == limit:
            return


def _chained(jobs: Iterable[Job]) -> Generator[Job]:
    """A tracked frame's scene depends on the frames before it, and so does its key."""
    before = None
    for job in jobs:
        if job.pending is not None:
            job.key = digest(job.key, before and before.sequence == job.sequence and before.key)
            before = job
        yield job


def _finished(jobs: Generator[Job], store: ResultFolder) -> set[object]:
    """The sequences, from the first on, of which an earlier run has left every frame.

    A tracker cannot begin in the middle, so any other sequence is computed anew.
    """
    finished: set[object] = set()
    with closing(jobs):
        for job in (job for job in jobs if job.pending is not None):
            store.resume(job)
            if not job.resumed:
                return finished - {job.sequence}
            finished.add(job.sequence)
    return finished


def _resumed(
    jobs: Iterable[Job], store: ResultFolder, sequences: set[object] | None, *, keep_apart: bool
) -> Generator[Job]:
    """With an earlier run's results, for all sequences or for the given ones."""
    for job in jobs:
        if job.pending is not None:
            if keep_apart:
                store.check_apart(job.pending.files)
            if sequences is None or job.sequence in sequences:
                store.resume(job)
        yield job


def _writer(
    store: ResultFolder | None, destination: Destination, stack: ExitStack, settings: Settings
) -> Callable[[Job], Job]:
    sinks, names = destination.open_sinks(stack, settings), settings.class_names()

    def write(job: Job) -> Job:
        """A refusal skips this frame; a full disk, like any OSError, ends the run."""
        try:
            if store is not None and job.record is not None and not job.resumed:
                store.save(job)
            feed(sinks, job, names)
        except InputError as error:
            job.record, job.error = None, str(error)
        return job

    return write
