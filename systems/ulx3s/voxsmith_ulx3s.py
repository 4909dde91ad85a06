"""Runs a bundle on a ULX3S through its USB serial port. It needs numpy and pyserial.

    python voxsmith_ulx3s.py /dev/ttyUSB0 BUNDLE --input X.npy -o Y.npy

The work is the PYNQ driver's. This module gives it the little that it asks of pynq, registers and
buffers, from the far side of a link.
"""

import argparse
import importlib
import json
import struct
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
import serial

# generate.py holds the board's side of these two.
BAUD = 3_000_000
REGISTERS = 1 << 30

SDRAM = range(32 << 20)
PAGE_BYTES = 4096
# USB delays a read by milliseconds, so the clock is measured over longer than the driver would.
CLOCK_WINDOW_SECONDS = 0.5


class Link(Protocol):
    """Whole 32-bit words of memory or, from REGISTERS on, of the engine's registers."""

    def read(self, address: int, size: int) -> bytes: ...

    def write(self, address: int, data: bytes) -> None: ...


class SerialLink:
    """LiteX's UARTBone: a command, a count of words, a word address and the words, big-endian."""

    WRITE, READ = 1, 2
    MOST_BYTES = 255 * 4

    def __init__(self, port: str, timeout_seconds: float = 2) -> None:
        self.port = serial.Serial(port, BAUD, timeout=timeout_seconds, exclusive=True)

    def read(self, address: int, size: int) -> bytes:
        answer = bytearray()
        for _, length, header in self._commands(self.READ, address, size):
            self.port.write(header)
            part = self.port.read(length)
            if len(part) != length:
                raise OSError(
                    f"{self.port.name} does not answer. Load the bitstream: LED 0 lights."
                )
            answer += self._swap(part)
        return bytes(answer)

    def write(self, address: int, data: bytes) -> None:
        for start, length, header in self._commands(self.WRITE, address, len(data)):
            self.port.write(header + self._swap(data[start : start + length]))

    def _commands(self, code: int, address: int, size: int) -> Iterator[tuple[int, int, bytes]]:
        for start in range(0, size, self.MOST_BYTES):
            length = min(self.MOST_BYTES, size - start)
            yield start, length, struct.pack(">BBI", code, length // 4, (address + start) // 4)

    @staticmethod
    def _swap(words: bytes) -> bytes:
        return np.frombuffer(words, np.uint32).byteswap().tobytes()


class Buffer:
    """The host's copy of a stretch of the board's memory."""

    def __init__(self, board: "Board", address: int, copy: Any) -> None:
        self.board = board
        self.device_address = address
        self.copy = copy

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self.copy

    def __getitem__(self, span: slice) -> "Buffer":
        return Buffer(self.board, self.device_address + span.start, self.copy[span])

    def flush(self) -> None:
        self.board.link.write(self.device_address, self.copy.tobytes())

    def invalidate(self) -> None:
        self.copy[:] = np.frombuffer(
            self.board.link.read(self.device_address, len(self.copy)), "u1"
        )

    def freebuffer(self) -> None:
        del self.board.taken[self.device_address]


class Board:
    """Stands for the pynq module, its overlay and its registers at once."""

    ip_dict = {"voxsmith": {"phys_addr": REGISTERS, "addr_range": PAGE_BYTES}}

    def __init__(self, link: Link, memory: range) -> None:
        self.link = link
        self.memory = memory
        self.taken: dict[int, int] = {}

    def read(self, offset: int) -> int:
        return int.from_bytes(self.link.read(REGISTERS + offset, 4), "little")

    def write(self, offset: int, value: int) -> None:
        self.link.write(REGISTERS + offset, value.to_bytes(4, "little"))

    def allocate(self, shape: tuple[int], dtype: Any) -> Buffer:
        """Takes the first gap that is large enough."""
        size = -(-shape[0] // PAGE_BYTES) * PAGE_BYTES
        address = self.memory.start
        for start, length in sorted(self.taken.items()):
            if address + size > start:
                address = start + length
        if address + size > self.memory.stop:
            raise MemoryError("the SDRAM is full")
        self.taken[address] = size
        return Buffer(self, address, np.zeros(shape, dtype))


def connect(link: Link, memory: range = SDRAM) -> Any:
    """Returns a voxsmith_pynq.Engine. A process can drive one board."""
    board = Board(link, memory)
    pynq: Any = sys.modules.setdefault("pynq", SimpleNamespace())  # type: ignore[arg-type]
    pynq.MMIO = lambda *_: board
    pynq.allocate = board.allocate
    driver: Any = importlib.import_module("voxsmith_pynq.engine")
    driver.CLOCK_WINDOW_SECONDS = CLOCK_WINDOW_SECONDS
    return driver.Engine(board)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Runs a bundle's self-test, and then samples.")
    parser.add_argument("port", help="such as /dev/ttyUSB0")
    parser.add_argument("bundle")
    parser.add_argument("--input", action="append", default=[], help="N samples, for each input")
    parser.add_argument("-o", "--output", action="append", default=[], help="for each output")
    parser.add_argument("--any-clock", action="store_true", help="skip the check of the clock")
    parser.add_argument("--timeout", type=float, default=2, help="seconds to wait for an answer")
    options = parser.parse_args(arguments)
    try:
        engine = connect(SerialLink(options.port, options.timeout))
        with engine.load(options.bundle, any_clock=options.any_clock) as model:
            if len(options.output) != (len(model.outputs) if options.input else 0):
                raise ValueError(f"give --input, and -o for each of {list(model.outputs)}")
            model.self_test()
            if options.input:
                results = model.run(*map(np.load, options.input))
                arrays = results if isinstance(results, list) else [results]
                for path, array in zip(options.output, arrays, strict=True):
                    np.save(path, array)
            print(json.dumps(model.counters))
    except (OSError, ValueError, MemoryError, RuntimeError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1 if isinstance(error, RuntimeError) else 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
