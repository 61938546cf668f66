"""Saving plots without replacing one that was edited, or that shows another input."""

import io
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from depthsight.errors import InputError
from depthsight.files import write_together
from depthsight.frame import Array
from depthsight.model.cache import digest

_INPUT, _PIXELS = "depthsight input", "depthsight pixels"


@dataclass(frozen=True)
class PlotFolder:
    """Each PNG's text has a hash of the path `source`, and a checksum of its own pixels."""

    folder: Path
    source: Path
    overwrite: bool = False

    def check(self, names: Iterable[str]) -> None:
        """Refuse if a plot of one of these names has to be kept."""
        for path in () if self.overwrite else (self.folder / name for name in names):
            if path.exists() and (cause := self._reason_to_keep(path)):
                raise InputError(
                    f"{path}: {cause}, so it is kept; give another --out, or --overwrite."
                )

    def save(self, plots: Mapping[str, Array]) -> list[Path]:
        """Write all the RGB pictures under their names, or none."""
        self.check(plots)
        contents = {self.folder / name: self._encode(rgb) for name, rgb in plots.items()}
        write_together(contents)
        return list(contents)

    def _marks(self, pixels: Array) -> dict[str, str]:
        checksum = zlib.crc32(pixels.tobytes())
        return {_INPUT: digest(str(self.source.resolve())), _PIXELS: str(checksum)}

    def _encode(self, rgb: Array) -> bytes:
        text, buffer = PngImagePlugin.PngInfo(), io.BytesIO()
        for key, value in self._marks(rgb).items():
            text.add_text(key, value)
        Image.fromarray(rgb).save(buffer, "PNG", pnginfo=text)
        return buffer.getvalue()

    def _reason_to_keep(self, path: Path) -> str | None:
        try:
            with Image.open(path) as image:
                stored, marks = image.info, self._marks(np.asarray(image))
        except (OSError, SyntaxError, ValueError):
            return "cannot be read"
        if stored.get(_PIXELS) != marks[_PIXELS]:
            return "may have been edited"
        return None if stored.get(_INPUT) == marks[_INPUT] else "shows another input"
