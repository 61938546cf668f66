"""Rerun's streams, into a file or into a window."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from depthsight.errors import InputError, needs_extra
from depthsight.files import whole_file

_HOST = "127.0.0.1"
_START_SECONDS = _FLUSH_SECONDS = 30


@contextmanager
def saved_stream(path: Path, blueprint: Any) -> Iterator[Any]:
    """Yield a stream into a file. `path` appears at the end, whole."""
    rr = load_rerun()
    with _checked_file(path) as file:
        stream = _stream(rr.FileSink(file), blueprint)
        try:
            yield stream
        finally:
            stream.disconnect()


@contextmanager
def _checked_file(path: Path) -> Iterator[Path]:
    """`whole_file` behind a pipe, since Rerun only logs a write that fails."""
    with whole_file(path) as partial, ThreadPoolExecutor(1) as pool:
        if os.name != "posix":  # a pipe has no path there
            yield partial
            return
        outlet, inlet = os.pipe()
        copied = pool.submit(_drain, outlet, partial)
        try:
            yield Path(f"/dev/fd/{inlet}")
        finally:
            os.close(inlet)
        copied.result()


def _drain(outlet: int, path: Path) -> None:
    with os.fdopen(outlet, "rb") as pipe:
        try:
            with path.open("wb") as file:
                shutil.copyfileobj(pipe, file)
        finally:
            while pipe.read1():  # or else Rerun would wait for ever
                pass


@contextmanager
def live_stream(blueprint: Any) -> Iterator[tuple[Any, Callable[[], bool]]]:
    """Yield a stream into a new window, and a function that tells whether that is still open.

    The window outlives the block, and the block outlives the window.
    """
    rr = load_rerun()
    window, port = _start_window()
    stream = _stream(rr.GrpcSink(f"rerun+http://{_HOST}:{port}/proxy"), blueprint)
    try:
        yield stream, lambda: window.poll() is None
    finally:
        with suppress(RuntimeError):
            stream.flush(timeout_sec=_FLUSH_SECONDS if window.poll() is None else 0)
        stream.disconnect()


def _stream(sink: Any, blueprint: Any) -> Any:
    stream = load_rerun().RecordingStream("depthsight")
    stream.set_sinks(sink, default_blueprint=blueprint)
    return stream


def load_rerun() -> Any:
    """Rerun has no switch for analytics but the user's own file, yet sends none if CI is set."""
    os.environ["CI"] = "1"
    os.environ.pop("FORCE_RERUN_ANALYTICS", None)
    with needs_extra("view", "The viewer"):
        import rerun
    return rerun


def window_command(port: int) -> list[str]:
    """The viewer's command line; it listens on this machine only."""
    options = "--bind", _HOST, "--port", str(port), "--hide-welcome-screen", "--memory-limit", "25%"
    return [sys.executable, "-m", "rerun_cli", *options]


def _start_window() -> tuple[subprocess.Popen[bytes], int]:
    advice = "Save the view with --rrd FILE, and open that where there is a screen."
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        raise InputError(f"--view: there is no display. {advice}")
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryFile() as log:
        window = subprocess.Popen(
            window_command(port),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # so that Ctrl-C stops the run and leaves the window
        )
        deadline = time.monotonic() + _START_SECONDS
        while window.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((_HOST, port), 1):
                return window, port
            time.sleep(0.05)
        window.kill()
        log.seek(0)
        said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    raise InputError(f"--view: Rerun's window did not open ({said}). {advice}")
