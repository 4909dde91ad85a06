"""The `voxsmith` command of an installed wheel: it hands over to the compiled program."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "voxsmith"
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
