"""Fixtures that run the command line on the painted model."""

import json
import os
import resource
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import painted
import pytest

from depthsight.cli.main import main


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    computed: list

    @property
    def records(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Works in an empty folder, with the painted model in `model`."""
    monkeypatch.chdir(tmp_path)
    painted.install(monkeypatch.setattr)
    monkeypatch.setenv("PAINTED_LOG", str(tmp_path / "computed.log"))
    monkeypatch.setenv("PYTHONPATH", str(Path(painted.__file__).parent), prepend=os.pathsep)
    painted.CARD.write(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def segment(model, monkeypatch, capsys):
    """Runs `depthsight segment` in this process; `computed` lists what reached the model."""

    def run(*arguments, command="segment"):
        log = Path(os.environ["PAINTED_LOG"])
        log.write_text("")
        monkeypatch.setattr(sys, "argv", ["", command, "--model", "model", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        computed = sorted(line.split(" ", 1)[1] for line in log.read_text().splitlines())
        return Outcome(stop.value.code or 0, *capsys.readouterr(), computed)

    return run


@pytest.fixture
def start(model):
    """Starts `depthsight segment --json` in a process of its own."""
    started = []

    def run(*arguments):
        command = [sys.executable, "-m", "painted", "segment", "--model", model, "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen([*command, *map(str, arguments)], text=True, **pipes))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def frames(model):
    return painted.write_folder(Path("frames"), 4)


@pytest.fixture
def pair(frames):
    return frames / "rgb/0000.png", frames / "depth/0000.png", "--camera", frames / "intrinsics.txt"


@pytest.fixture
def contents():
    """The bytes of each result under a folder, without the receipts."""

    def read(folder):
        files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
        return {x.relative_to(folder): x.read_bytes() for x in files if x.suffix != ".json"}

    return read


@pytest.fixture
def full_disk():
    """A block in which no file can grow past a size. The error names no file, as a full disk's."""

    @contextmanager
    def limited(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited
