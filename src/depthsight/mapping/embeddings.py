"""What SigLIP makes of the things' views. Each is embedded once, and kept beside the map."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from depthsight.files import write_together
from depthsight.frame import Array
from depthsight.mapping.things import MapObject
from depthsight.mapping.views import View
from depthsight.naming.siglip import Siglip

FILE = "embeddings.safetensors"


class Embeddings:
    """By a checksum of the network and the view, so that nothing here can be out of date."""

    def __init__(self) -> None:
        self._known: dict[str, Array] = {}

    def of(self, things: Sequence[MapObject], siglip: Siglip, folder: Path | None) -> list[Array]:
        """(views, width) for each thing. The file in `folder` is only a cache."""
        keys = [[_key(view, siglip) for view in thing.views] for thing in things]
        views = {
            key: view
            for thing, own in zip(things, keys, strict=True)
            for key, view in zip(own, thing.views, strict=True)
        }
        if folder is not None and views.keys() - self._known.keys():
            with suppress(OSError, SafetensorError):
                self._known = self._known | load_file(folder / FILE)
        new = [key for key in views if key not in self._known]
        known = self._known | {key: siglip.embed_crops([views[key].crop()])[0] for key in new}
        self._known = {key: known[key] for key in views}
        if new:
            self.store(folder)
        return [np.array([self._known[key] for key in own]) for own in keys]

    def store(self, folder: Path | None) -> None:
        """Keep what is known in `folder`, if that can be written to."""
        if folder is not None and self._known:
            with suppress(OSError):
                write_together({folder / FILE: save(self._known)})


def _key(view: View, siglip: Siglip) -> str:
    return hashlib.sha256(siglip.identity.encode() + view.jpeg + view.mask_bits).hexdigest()[:32]
