"""The whole flow on a small 3D CNN and synthetic clips. `./dev demo` runs this."""

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

from moving_shapes import write_example

DEFAULT_OUTPUT = Path(os.path.relpath(Path(__file__).resolve().parent.parent / "out"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--board", default="pynq-z2")
    parser.add_argument("-o", "--output", type=Path, default=DEFAULT_OUTPUT / "demo")
    options = parser.parse_args()

    print("Training a small 3D CNN on synthetic clips of moving rings.", flush=True)
    print("Its accuracy shows that the flow works, and says nothing of real video.", flush=True)
    model, data = write_example(options.output)
    command = ["voxsmith", "build", str(model), "--board", options.board, "--data", str(data)]
    command += ["--ratio", "4.5", "--epochs", "6", "-o", str(options.output / "bundle")]
    print(f"\n$ {shlex.join(command)}", flush=True)
    return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main())
