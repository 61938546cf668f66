import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["commands"]

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of public test data: DEPTHSIGHT_DATA, or shared/data beside the checkout."""
    folder = Path(os.environ.get("DEPTHSIGHT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no real frames in {folder}; set DEPTHSIGHT_DATA")
    return folder


@pytest.fixture(scope="session")
def sensors(data):
    return data / "sensors"


@pytest.fixture(scope="session")
def unpacked(data, tmp_path_factory):
    """Every 20th NYUv2 frame in `nyuv2`, with the `uw` and `household` objects."""
    folder = tmp_path_factory.mktemp("data")
    subprocess.run([sys.executable, data / "unpack.py", folder, "--every", "20"], check=True)
    return folder


@pytest.fixture(scope="session")
def fast():
    import depthsight

    return depthsight.load("fast")


@pytest.fixture(scope="session")
def cli():
    """Run the command line in a process of its own."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "depthsight", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run
