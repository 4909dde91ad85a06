"""What the benchmarks share: folders, the command, and a table of figures against targets."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("VOXSMITH_DATA", ROOT.parent / "shared"))


def scratch(name: str) -> Path:
    folder = ROOT / "build" / "bench" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def data_file(name: str) -> Path:
    """CIFAR-10 comes as an archive, and is unpacked on first use."""
    if name != "cifar10.npz":
        return SHARED / "data" / name
    unpacked = scratch("data") / name
    if not unpacked.exists():
        subprocess.run([sys.executable, SHARED / "data/unpack_cifar10.py", unpacked], check=True)
    return unpacked


@dataclass
class Outcome:
    json: Any
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int


def timed_voxsmith(*arguments: object) -> Outcome:
    """Runs a command with --json. Its errors go to our stderr."""
    command = ["voxsmith", *map(str, arguments), "--json"]
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command, output)
    cpu_seconds = usage.ru_utime + usage.ru_stime
    wall_seconds = time.monotonic() - started
    return Outcome(json.loads(output), wall_seconds, cpu_seconds, usage.ru_maxrss * 1024)


def voxsmith(*arguments: object) -> Any:
    return timed_voxsmith(*arguments).json


class Targets:
    """Prints each figure beside its target, and remembers whether any was missed."""

    def __init__(self) -> None:
        self.missed = 0

    def require(self, description: str, met: bool) -> None:
        self.missed += not met
        print(f"{'ok    ' if met else 'MISSED'} {description}", flush=True)

    def at_most(self, name: str, value: float, limit: float, unit: str = "") -> None:
        self.require(f"{name}: {value:.4g}{unit} (at most {limit:g}{unit})", value <= limit)

    def at_least(self, name: str, value: float, limit: float, unit: str = "") -> None:
        self.require(f"{name}: {value:.4g}{unit} (at least {limit:g}{unit})", value >= limit)

    def exit_status(self) -> int:
        return 1 if self.missed else 0
