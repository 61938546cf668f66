"""Names tracked objects by a vote of their few best views, so that most frames cost nothing."""

import threading
from collections import Counter, OrderedDict, deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.naming.gallery import Gallery
from depthsight.naming.views import crop_in, view_quality
from depthsight.naming.vocabulary import Vocabulary
from depthsight.scene import Change, Scene, SceneObject

VIEWS = 3
"""How many of a thing's views vote."""
REMEMBERED = 2048
"""Things whose names are kept; those that have been out of view the longest are forgotten."""

_PAUSE = 10  # frames between two looks at a thing, since neighbouring frames show nothing new
_BETTER = 1.15  # times the quality of a voting view, that is a third more pixels, replaces it
_MOST_DEPARTED = 8  # things that may wait for their look after leaving; each holds a frame


@dataclass(frozen=True, eq=False)
class _Vote:
    """What one view says: the gallery's name for it, and failing that its embedding."""

    quality: float
    enrolled_name: str | None
    embedding: Array | None


@dataclass(eq=False)
class _Ballot:
    """All that is known of one thing."""

    votes: list[_Vote] = field(default_factory=list)
    name: str | None = None
    last_look: int = 0

    def wants(self, quality: float, now: int) -> bool:
        if not self.votes or quality > _BETTER * self.votes[0].quality:
            return True
        is_rested = now - self.last_look >= _PAUSE
        return is_rested and (len(self.votes) < VIEWS or quality > _BETTER * self.votes[-1].quality)


@dataclass(frozen=True, eq=False)
class _Look:
    """A view that waits to be described."""

    scene: Scene
    thing: SceneObject
    quality: float
    frame_number: int


class NameVotes:
    """Names the objects of a tracker's scenes, which are given in order and from one thread.

    Args:
        namers: a gallery, a vocabulary or one of each; None is skipped. The vocabulary names
            what the gallery leaves unknown.
        background: describe the views on a thread of their own. No call then waits for a
            network, and a new thing is without its name for the first frames.

    Objects without an `id` are named from their one view, at once.
    """

    def __init__(self, *namers: Gallery | Vocabulary | None, background: bool = False) -> None:
        self.gallery = next((n for n in namers if isinstance(n, Gallery)), None)
        self.vocabulary = next((n for n in namers if isinstance(n, Vocabulary)), None)
        given = [namer for namer in namers if namer is not None]
        if not given or any(n is not self.gallery and n is not self.vocabulary for n in given):
            raise InputError(f"Got {given!r}; give a Gallery, a Vocabulary or one of each.")
        if background and self.vocabulary is not None:
            self.vocabulary.siglip.picture_tower()
        self._pool = ThreadPoolExecutor(1, "depthsight-names") if background else None
        self._jobs: deque[Future[None]] = deque()
        self._is_working = False
        self._lock = threading.Lock()
        self._ballots: OrderedDict[int, _Ballot] = OrderedDict()
        self._waiting: dict[int, _Look] = {}
        self._in_hand: int | None = None
        self._held_changes: deque[Change] = deque()
        self._enrolled: dict[str, int] | None = None
        self._frames = 0

    def name_objects(self, scene: Scene) -> list[SceneObject]:
        """The scene's objects, each with the `name` that its views have given it so far."""
        while self._jobs and self._jobs[0].done():
            self._jobs.popleft().result()  # raises what the thread has raised
        self._frames += 1
        with self._lock:
            self._ask(scene)
            starts = bool(self._waiting) and not self._is_working
            self._is_working |= starts
        if starts and self._pool is not None:
            self._jobs.append(self._pool.submit(self._work))
        elif starts:
            self._work()
        return [
            self._named_alone(scene, thing) if thing.id is None else self._named(thing)
            for thing in scene.objects
        ]

    def name_scene(self, scene: Scene) -> Scene:
        """The scene with names on its objects and on what was put or taken.

        In the background, a change whose thing still waits for its first look comes with a later
        scene, and so do the changes after it.
        """
        named = scene.with_objects(self.name_objects(scene))
        self._held_changes.extend(scene.changes)
        return replace(named, changes=self._ready_changes())

    def close(self) -> tuple[Change, ...]:
        """End the thread, and return the changes that were still held back, with their names."""
        with self._lock:
            needed = {change.thing.id for change in self._held_changes}
            self._waiting = {key: look for key, look in self._waiting.items() if key in needed}
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None
        while self._jobs:
            self._jobs.popleft().result()
        return self._ready_changes()

    def _ask(self, scene: Scene) -> None:
        """Note which of the scene's views are wanted. Each replaces its thing's older one."""
        if self.gallery is not None and self._frames % _PAUSE == 1:
            self._notice_enrolments(self.gallery)
        present = {thing.id: thing for thing in scene.objects if thing.id is not None}
        departed = [item for item in self._waiting.items() if item[0] not in present]
        self._waiting = dict(departed[-_MOST_DEPARTED:])
        for key, thing in present.items():
            ballot = self._ballots.setdefault(key, _Ballot())
            self._ballots.move_to_end(key)
            quality = view_quality(scene, thing)
            if key != self._in_hand and ballot.wants(quality, self._frames):
                self._waiting[key] = _Look(scene, thing, quality, self._frames)
        while len(self._ballots) > max(REMEMBERED, len(present)):
            self._waiting.pop(self._ballots.popitem(last=False)[0], None)

    def _notice_enrolments(self, gallery: Gallery) -> None:
        """Vote again once the gallery has changed. Until then each thing keeps its name."""
        if (enrolled := gallery.names()) != self._enrolled:
            self._enrolled = enrolled
            for ballot in self._ballots.values():
                ballot.votes = []

    def _work(self) -> None:
        """Describe the waiting views, those of the things with the fewest votes first."""
        while True:
            with self._lock:
                if not self._waiting:
                    self._in_hand, self._is_working = None, False
                    return
                key = self._in_hand = min(self._waiting, key=lambda k: len(self._ballots[k].votes))
                look, ballot = self._waiting.pop(key), self._ballots[key]
            try:
                vote = self._vote(look.scene, look.thing, look.quality)
            except BaseException:
                with self._lock:
                    self._in_hand, self._is_working = None, False
                raise
            with self._lock:
                ballot.votes = sorted([*ballot.votes, vote], key=lambda v: -v.quality)[:VIEWS]
                ballot.name, ballot.last_look = self._count(ballot.votes), look.frame_number

    def _vote(self, scene: Scene, thing: SceneObject, quality: float) -> _Vote:
        name = embedding = None
        if self.gallery is not None:
            name = self.gallery.recognise_object(scene.frame, thing).name
        if self.vocabulary is not None and name is None:
            embedding = self.vocabulary.siglip.embed_crops([crop_in(scene, thing)])[0]
        return _Vote(quality, name, embedding)

    def _count(self, votes: list[_Vote]) -> str | None:
        """Each view has as many votes as it shows pixels, and "unknown" can win too."""
        tally: Counter[str | None] = Counter()
        for vote in votes:
            tally[vote.enrolled_name] += round(vote.quality**2)
        name = max(tally, key=lambda name: (tally[name], name is not None))
        if name is not None or self.vocabulary is None:
            return name
        embedded = [vote for vote in votes if vote.embedding is not None]
        views = np.array([vote.embedding for vote in embedded])
        return self.vocabulary.name_of(views, [vote.quality for vote in embedded]).name

    def _named(self, thing: SceneObject) -> SceneObject:
        ballot = None if thing.id is None else self._ballots.get(thing.id)
        return thing if ballot is None else replace(thing, name=ballot.name)

    def _named_alone(self, scene: Scene, thing: SceneObject) -> SceneObject:
        return replace(thing, name=self._count([self._vote(scene, thing, 1.0)]))

    def _ready_changes(self) -> tuple[Change, ...]:
        ready = []
        with self._lock:
            while self._held_changes and not self._awaits_first_look(self._held_changes[0].thing):
                change = self._held_changes.popleft()
                ready.append(replace(change, thing=self._named(change.thing)))
        return tuple(ready)

    def _awaits_first_look(self, thing: SceneObject) -> bool:
        key = thing.id
        if key is None or key not in self._ballots or self._ballots[key].votes:
            return False
        return key in self._waiting or key == self._in_hand
