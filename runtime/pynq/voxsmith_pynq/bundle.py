"""Reads a bundle's files, which docs/formats.md describes."""

import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import registers as r

Array = NDArray[Any]


class BundleError(ValueError):
    """The bundle is damaged, or not for this engine."""


class Words:
    """A run of little-endian 64-bit words. A list starts with its length."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.offset = 0

    def _take(self, kind: str, count: int) -> list[Any]:
        values = struct.unpack_from(f"<{count}{kind}", self.data, self.offset)
        self.offset += 8 * count
        return list(values)

    def integers(self, count: int) -> list[int]:
        return self._take("q", count)

    def reals(self, count: int) -> list[float]:
        return self._take("d", count)

    def integer(self) -> int:
        return self.integers(1)[0]

    def integer_list(self) -> list[int]:
        return self.integers(self.integer())

    def real_list(self) -> Array:
        return np.array(self.reals(self.integer()))

    def text(self) -> bytes:
        size = self.integer()
        start = self.offset
        self.integers(-(-size // 8))
        return self.data[start : start + size]

    def name(self) -> str:
        return self.text().decode(errors="replace")

    def items(self, read: Callable[["Words"], Any]) -> list[Any]:
        return [read(self) for _ in range(self.integer())]


@dataclass
class Port:
    """A model input or output. `dims` are those of one sample, as the ONNX model lays it out."""

    name: str
    shape: list[int]
    dims: list[int]
    strides: list[int]
    zero_point: int
    scale: float
    softmax: bool
    gain: Array
    offset: Array
    placed_offset: int
    placed_extent: list[int]
    placed_stride: list[int]
    slots: list[list[int]]

    @staticmethod
    def read(words: Words) -> "Port":
        return Port(
            name=words.name(),
            shape=words.integers(4),
            dims=words.integer_list(),
            strides=words.integers(4),
            zero_point=words.integer(),
            scale=words.reals(1)[0],
            softmax=bool(words.integer()),
            gain=words.real_list(),
            offset=words.real_list(),
            placed_offset=words.integer(),
            placed_extent=words.integers(3),
            placed_stride=words.integers(3),
            slots=words.items(lambda words: words.integers(4)),
        )


@dataclass
class HostStep:
    """An instance or group norm's statistics become the engine's parameters."""

    layer: int
    groups: int
    positions: int
    zero_point: int
    sums_offset: int
    partials: int
    epsilon: float
    gain: Array
    offset: Array
    slope: Array
    line_offsets: list[int]
    header_offsets: list[int]
    output_range: list[int]

    @staticmethod
    def read(words: Words) -> "HostStep":
        fields: list[Any] = [*words.integers(6), *words.reals(1)]
        fields += [words.real_list() for _ in range(3)]
        fields += [words.integer_list(), words.integer_list(), words.integers(3)]
        return HostStep(*fields)

    @property
    def sums_bytes(self) -> int:
        """Each partial holds a 64-bit sum and sum of squares for each of eight channels."""
        return len(self.line_offsets) * self.partials * 128


@dataclass
class Segment:
    """For each queue, where its instructions start and the layer of each."""

    streams: list[tuple[int, list[int]]]
    step: HostStep | None = None

    @staticmethod
    def read(words: Words) -> "Segment":
        streams = [(words.integer(), words.integer_list()) for _ in range(r.ISA_QUEUES)]
        return Segment(streams, HostStep.read(words) if words.integer() else None)


class Bundle:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._digests = self._read_manifest()
        self.constants = self.read("constants.bin")
        self.golden = np.frombuffer(self.read("golden.bin"), np.int8)
        settings = self.read("preprocessing.txt").decode().splitlines()
        self.preprocessing = dict(line.split(" = ") for line in settings if " = " in line)
        try:
            self._parse(Words(self.read("program.bin")))
        except struct.error as error:
            raise self._damaged("program.bin", "it is malformed") from error
        # Equal bundles leave equal weights in the ring, whichever process or driver ran them.
        self.owner = (self._digests["program.bin"][1] ^ self._digests["constants.bin"][1] | 2) & ~1

    def read(self, name: str) -> bytes:
        data = self._read_bytes(name)
        if (len(data), zlib.crc32(data)) != self._digests.get(name):
            raise self._damaged(name, "it is damaged: its size or checksum is wrong")
        return data

    def _damaged(self, name: str, cause: str | None) -> BundleError:
        remedy = "Copy the whole bundle again, in binary mode"
        return BundleError(f"{self.folder / name}: {cause}. {remedy}.")

    def _read_bytes(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except OSError as error:
            raise self._damaged(name, error.strerror) from error

    def _read_manifest(self) -> dict[str, tuple[int, int]]:
        data = self._read_bytes("manifest.txt")
        split = -len(b"end 00000000\n")
        body, last_line = data[:split], data[split:]
        if last_line != b"end %08x\n" % zlib.crc32(body):
            raise self._damaged("manifest.txt", "it is damaged: its checksum is wrong")
        if not body.startswith(b"voxsmith-bundle 1\n"):
            raise BundleError(f"{self.folder}: its format is not version 1. Update the driver.")
        files = [line.split() for line in body.splitlines() if line.startswith(b"file ")]
        return {name.decode(): (int(size), int(crc, 16)) for _, name, size, crc in files}

    def _parse(self, words: Words) -> None:
        _, self.version, self.lanes, self.buffer_words, self.ring_entries = words.integers(5)
        self.clock_mhz = words.integer() / 1e6
        self.predicted_cycles, self.weights_stay, self.single_beat = words.integers(3)
        self.region_bytes = words.integers(r.ISA_REGIONS)
        self.layers: list[str] = words.items(lambda words: (words.name(), words.name())[0])
        self.inputs: list[Port] = words.items(Port.read)
        self.outputs: list[Port] = words.items(Port.read)
        self.segments: list[Segment] = words.items(Segment.read)
