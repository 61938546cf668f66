"""A gallery on disk: one SQLite file, so that a write is whole or absent and writers queue."""

import io
import os
import sqlite3
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Camera
from depthsight.naming.cutout import Cutout
from depthsight.naming.descriptors import Description
from depthsight.progress import track

FILE = "gallery.sqlite"
FORMAT_VERSION = 1
_APPLICATION = int.from_bytes(b"dsGa", "big")
_PATIENCE = 60.0  # seconds to wait for another writer
_SCHEMA = [
    # Ids are never used again, so that each new view changes the revision.
    "CREATE TABLE views (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL)",
    "CREATE TABLE crops (id INTEGER PRIMARY KEY REFERENCES views ON DELETE CASCADE, npz BLOB)",
    # The recipe says how the bytes of `float16` are laid out.
    "CREATE TABLE descriptions (id INTEGER PRIMARY KEY REFERENCES views ON DELETE CASCADE, "
    "recipe TEXT, float16 BLOB)",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
]
_DESCRIBED = (
    "SELECT id, name, coalesce(CASE WHEN recipe = ? THEN float16 END, x'') "
    "FROM views LEFT JOIN descriptions USING (id)"
)


class ViewDatabase:
    """Holds no connection between calls, so threads and forked processes can share it."""

    def __init__(self, folder: Path, create: bool) -> None:
        self.path = folder.absolute() / FILE
        if not self.path.is_file():
            if not create:
                raise InputError(
                    f"{folder}: no such gallery; make one with `depthsight objects enrol`."
                )
            try:
                self._create()
            except OSError as error:
                raise InputError(
                    f"{folder}: cannot be a gallery ({error.strerror}); name a writable folder."
                ) from error
        with self._connect() as db:
            self._check_format(db)

    def _create(self) -> None:
        """The file appears whole, so an empty one is a loss and never a gallery in the making."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_name(f".partial-{uuid.uuid4().hex}")
        try:
            partial.touch()
            with self._connect(partial) as db:
                db.executescript(";".join(["BEGIN", *_SCHEMA]))
            try:
                os.link(partial, self.path)  # unlike a rename, it spares another's new gallery
            except OSError:
                if not self.path.exists():  # a disk without links
                    partial.rename(self.path)
        finally:
            partial.unlink(missing_ok=True)

    def add(self, name: str, cutout: Cutout, recipe: str, description: Description) -> None:
        """Store one view, with the description that `recipe` made of it."""
        crop = _pack(cutout)
        with self._connect() as db:
            db.execute("BEGIN IMMEDIATE")
            view = db.execute("INSERT INTO views (name) VALUES (?)", [name]).lastrowid
            db.execute("INSERT INTO crops VALUES (?, ?)", [view, crop])
            row = view, recipe, description.to_bytes()
            db.execute("INSERT INTO descriptions VALUES (?, ?, ?)", row)

    def remove(self, name: str) -> int:
        """Erase a name's views, and say how many there were."""
        with self._connect() as db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA secure_delete = ON")
            return db.execute("DELETE FROM views WHERE name = ?", [name]).rowcount

    def counts(self) -> dict[str, int]:
        """The number of views of each name, in order of the names."""
        with self._connect() as db:
            return dict(db.execute("SELECT name, count(*) FROM views GROUP BY name ORDER BY name"))

    def revision(self) -> tuple[object, ...]:
        """Changes whenever the views do, also when another copy takes the file's place."""
        with self._connect() as db:
            query = (
                "SELECT (SELECT count(*) FROM views), id, name, float16 "
                "FROM views LEFT JOIN descriptions USING (id) ORDER BY id DESC LIMIT 1"
            )
            file = self.path.stat()
            return db.execute(query).fetchone(), file.st_ino, file.st_mtime_ns, file.st_ctime_ns

    def descriptions(
        self, recipe: str, describe: Callable[[Cutout], Description]
    ) -> tuple[list[str], list[Description]]:
        """Every view's name and description. Those of another recipe are made again."""
        with self._connect() as db:
            rows = db.execute(f"{_DESCRIBED} ORDER BY id", [recipe]).fetchall()
        blobs = {view: blob for view, _, blob in rows}
        if stale := [view for view, blob in blobs.items() if not Description.is_complete(blob)]:
            for view in track(stale, "Describing the gallery again"):
                blobs[view] = self._describe_again(view, recipe, describe)
        names = [name for view, name, _ in rows if blobs[view]]
        return names, [Description.from_bytes(blob) for blob in blobs.values() if blob]

    def _describe_again(
        self, view: int, recipe: str, describe: Callable[[Cutout], Description]
    ) -> bytes:
        """Empty if the view has been removed meanwhile. Each is kept at once, in case of a kill."""
        with self._connect() as db:
            row = db.execute(f"{_DESCRIBED} WHERE id = ?", [recipe, view]).fetchone()
            crop = db.execute("SELECT npz FROM crops WHERE id = ?", [view]).fetchone()
        if row is None or crop is None:
            return b""
        _, name, blob = row
        if Description.is_complete(blob):  # another process has been quicker
            return bytes(blob)
        try:
            cutout = _unpack(crop[0])
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{self.path}: a view of {name!r} is damaged; remove that name and enrol again."
            ) from error
        blob = describe(cutout).to_bytes()
        with suppress(InputError), self._connect() as db:  # a read-only gallery still recognises
            db.execute("PRAGMA secure_delete = ON")
            query = "INSERT OR REPLACE INTO descriptions SELECT id, ?, ? FROM views WHERE id = ?"
            db.execute(query, [recipe, blob, view])
        return blob

    def _check_format(self, db: sqlite3.Connection) -> None:
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise InputError(f"{self.path}: is another program's database; name another folder.")
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise InputError(
                f"{self.path}: format version {version} is newer than this release reads "
                f"({FORMAT_VERSION}); upgrade depthsight."
            )

    @contextmanager
    def _connect(self, path: Path | None = None) -> Iterator[sqlite3.Connection]:
        """Commits an open transaction if the block ends well."""
        uri = f"{(path or self.path).as_uri()}?mode=rw"
        if path is None and self.path.is_file() and self.path.stat().st_size == 0:
            raise InputError(
                f"{self.path}: the file is empty, so its views are lost; restore it from a copy, "
                "or delete it to start a new gallery."
            )
        try:
            db = sqlite3.connect(uri, timeout=_PATIENCE, isolation_level=None, uri=True)
            with closing(db), db:
                yield db
        except sqlite3.OperationalError as error:
            raise InputError(
                f"{self.path}: {error}; check that the gallery is there, that its folder is "
                "writable and has room, and that no other program keeps it locked."
            ) from error
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self.path}: not a readable gallery ({error}); restore it from a copy, or name "
                "another folder."
            ) from error


def _pack(cutout: Cutout) -> bytes:
    arrays = {"rgb": cutout.rgb, "mask": cutout.mask}
    if cutout.depth_mm is not None and cutout.camera is not None:
        arrays |= {"depth_mm": cutout.depth_mm, "camera": np.array([*vars(cutout.camera).values()])}
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)  # type: ignore[arg-type]
    return file.getvalue()


def _unpack(blob: bytes) -> Cutout:
    with np.load(io.BytesIO(blob), allow_pickle=False) as arrays:
        camera = Camera(*arrays["camera"]) if "camera" in arrays else None
        return Cutout(arrays["rgb"], arrays["mask"], arrays.get("depth_mm"), camera)
