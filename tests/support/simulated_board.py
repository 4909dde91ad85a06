"""The parts of pynq that the driver uses, on the engine's RTL, with a cache that never snoops."""

import struct
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "build" / "tests"
MEMORY_BYTES = 2 << 20
READ, WRITE, FLUSH, INVALIDATE, NOW, WAIT, BASE, RESET_AFTER, FAIL_READ, FAIL_WRITE = range(10)


def start_board(board_file):
    command = [PROGRAMS / "simulated_board", board_file, str(MEMORY_BYTES)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


class Buffer(np.ndarray):
    """Like pynq's, a slice of it flushes and invalidates its own range."""

    def __array_finalize__(self, parent):
        self.board = getattr(parent, "board", None)

    @property
    def offset(self):
        return self.ctypes.data - self.board.cache.ctypes.data

    @property
    def device_address(self):
        return self.board.base + self.offset

    def flush(self):
        self.board.tell(FLUSH, self.offset, self.nbytes)
        self.board.process.stdin.write(self.tobytes())

    def invalidate(self):
        self[:] = self.board.ddr(self.offset, self.nbytes)

    def freebuffer(self):
        del self.board.allocated[self.offset]


class SimulatedBoard:
    """Stands in for the modules pynq and time, and for an overlay and its registers."""

    ip_dict = {
        "engine": {
            "type": "xilinx.com:module_ref:voxsmith_top:1.0",
            "phys_addr": 0,
            "addr_range": 4096,
        },
        "axi_intc_0": {"type": "xilinx.com:ip:axi_intc:4.1"},
    }

    def __init__(self, board_file):
        self.process = start_board(board_file)
        self.cache = np.zeros(MEMORY_BYTES, np.uint8)
        self.allocated = {}
        self.base = self.ask(BASE)

    def close(self):
        self.process.communicate()
        assert self.process.returncode == 0

    def tell(self, request, first=0, second=0):
        self.process.stdin.write(struct.pack("<3Q", request, first, second))

    def receive(self, size):
        self.process.stdin.flush()
        return self.process.stdout.read(size)

    def ask(self, request, first=0):
        self.tell(request, first)
        return struct.unpack("<Q", self.receive(8))[0]

    def ddr(self, offset=0, size=MEMORY_BYTES):
        self.tell(INVALIDATE, offset, size)
        return np.frombuffer(self.receive(size), np.uint8)

    def Overlay(self, bitstream):
        return self

    def MMIO(self, address, size):
        return self

    def read(self, offset):
        return self.ask(READ, offset)

    def write(self, offset, value):
        assert type(value) is int and 0 <= value < 2**32
        self.tell(WRITE, offset, value)

    def allocate(self, shape, dtype):
        start = max(self.allocated.values(), default=0) // 4096 * 4096 + 4096
        if start + shape[0] > MEMORY_BYTES:
            raise RuntimeError("Allocate failed")
        self.allocated[start] = start + shape[0]
        buffer = self.cache[start : start + shape[0]].view(dtype).view(Buffer)
        buffer.board = self
        return buffer

    def monotonic(self):
        return self.ask(NOW) / 1e9

    def sleep(self, seconds):
        self.tell(WAIT, round(seconds * 1e9))
