import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "tests" / "data_probe"


class Probe:
    """Calls probe/data_probe.cpp, which describes `ports`."""

    def call(self, *arguments, status=0):
        result = subprocess.run([PROGRAM, *arguments], capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result

    def dump(self, data, ports, *settings):
        """Arrays by names such as train0 and train_labels, and the notes."""
        with tempfile.TemporaryDirectory() as folder:
            notes = self.call("dump", data, folder, ports, *settings).stdout
            return {"notes": notes, **{path.stem: np.load(path) for path in Path(folder).iterdir()}}

    def refusal(self, data, ports, *settings):
        with tempfile.TemporaryDirectory() as folder:
            return self.call("dump", data, folder, ports, *settings, status=2).stderr


@pytest.fixture
def probe():
    return Probe()


@pytest.fixture
def rng():
    return np.random.default_rng(0)
