"""Which of the topics on offer to listen to while no camera runs, and the choice among them."""

from collections.abc import Mapping
from posixpath import commonpath

from depthsight.errors import InputError
from depthsight.io.bags.file import CAMERA_INFO, COMPRESSED, IMAGE, Message
from depthsight.io.bags.topics import choose_streams, image_topic_of
from depthsight.node.heard import Heard

_SETTLING = 0.5  # seconds without a new topic; a driver's topics are discovered one by one
_RAW_FIRST = 2.0  # seconds; asking for a compressed twin makes the driver compress
_SILENT = 3.0  # seconds, after which a topic that gives nothing is passed over
_NOBODYS_CAMERA = "/camera/"  # the drivers' default, which no robot's namespace claims


class Search:
    """Finds a camera. Once it has, it keeps to that camera's namespace, and takes no other's.

    Args:
        namespace: the node's.
        named: the colour and the depth topic that the user asks for; empty for any.
    """

    def __init__(self, namespace: str, named: tuple[str, str]) -> None:
        self._named = named
        self._scopes = ["/"] if any(named) else [f"{namespace.rstrip('/')}/", _NOBODYS_CAMERA]
        self.restart()

    def restart(self) -> None:
        """Forget what was heard."""
        self._asked_at: dict[str, float] = {}
        self._heard: dict[str, Message] = {}
        self.heard_at: dict[str, float] = {}
        self._first_heard_at = 0.0

    def topics(self, offered: Mapping[str, str], now: float) -> set[str]:
        """Those to listen to, of the topics that have a publisher, given with their types."""
        images = self._images(offered)
        for topic in images:
            twin = image_topic_of(topic)
            is_lost = twin not in self._heard and now - self._asked_at.get(twin, now) > _RAW_FIRST
            if twin == topic or twin not in images or is_lost:
                self._asked_at.setdefault(topic, now)
        self._asked_at = {topic: at for topic, at in self._asked_at.items() if topic in images}
        self._heard = {topic: image for topic, image in self._heard.items() if topic in images}
        return {*self._asked_at, *(x for x, kind in offered.items() if kind == CAMERA_INFO)}

    def hear(self, image: Message, now: float) -> None:
        """Take a message of an image topic."""
        if image.topic in self._asked_at:
            self._first_heard_at = self._first_heard_at if self._heard else now
            self._heard[image.topic], self.heard_at[image.topic] = image, now

    def choose(self, now: float) -> tuple[Message, Message]:
        """The last colour and depth of the best pair, or an InputError with what it waits for."""
        if not self._asked_at:
            wanted = " and ".join(filter(None, self._named)) or f"images under {self._scopes[0]}"
            raise InputError(f"Waiting for a camera: nothing publishes {wanted}.")
        silent = sorted(set(self._asked_at) - set(self._heard))
        has_waited = bool(self._heard) and now - self._first_heard_at > _SILENT
        if silent and not has_waited:
            raise InputError(f"Waiting for images on {', '.join(silent)}.")
        if now - max(self._asked_at.values()) < _SETTLING and not has_waited:
            raise InputError("Waiting for the rest of the camera's topics.")
        named = (self._heard_as(topic) for topic in self._named)
        colour, depth = choose_streams(Heard(self._heard.values()), *named)
        if depth is None:
            raise InputError(f"Waiting for depth beside {colour.topic}.")
        self._scopes = [commonpath([colour.topic, depth.topic]).rstrip("/") + "/"]
        return self._heard[colour.topic], self._heard[depth.topic]

    def _images(self, offered: Mapping[str, str]) -> list[str]:
        images = sorted(topic for topic, kind in offered.items() if kind in (IMAGE, COMPRESSED))
        if all(self._named):
            return [x for x in images if x in self._named or image_topic_of(x) in self._named]
        within = ([x for x in images if x.startswith(scope)] for scope in self._scopes)
        return next(filter(None, within), [])

    def _heard_as(self, named: str) -> str | None:
        """A named topic may come compressed."""
        found = [x for x in sorted(self._heard) if named in (x, image_topic_of(x))]
        if named and not found:
            raise InputError(f"Waiting for images on {named}.")
        return next(iter(found), None)


def without_results(offered: Mapping[str, str]) -> dict[str, str]:
    """The topics but those of nodes like this one, and of their recordings."""
    return {
        topic: kind
        for topic, kind in offered.items()
        if f"{image_topic_of(topic).rpartition('/')[0]}/labels_color" not in offered
    }
