"""The engine's registers and memory, through pynq."""

import math
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pynq

from . import host
from . import registers as r
from .bundle import Array, Bundle, BundleError, HostStep, Segment, Words
from .preprocessing import preprocess

POLL_SECONDS = 5e-5
ABORT_SECONDS = 0.1
CLOCK_WINDOW_SECONDS = 0.02
CLOCK_TOLERANCE = 0.02
CACHE_ALIGNMENT = 128
PARAMETER_LINE_BYTES = 64
# Set in the owner register during an inference: the ring is nobody's, and a reset will show.
RUNNING = 1

FAULTS = {
    r.FAULT_BUS_ERROR: "a bus error (is the contiguous memory within its ports' address range?)",
    r.FAULT_ILLEGAL_INSTRUCTION: "an illegal instruction (has its memory been overwritten?)",
    r.FAULT_OUTSIDE_REGION: "an address outside the bundle's regions",
}
COUNTERS = {
    "cycles": r.COUNTER_CYCLES,
    "read_bytes": r.COUNTER_READ_BYTES,
    "write_bytes": r.COUNTER_WRITE_BYTES,
    "weight_bytes": r.COUNTER_WEIGHT_BYTES,
    "read_bursts": r.COUNTER_READ_BURSTS,
}


class EngineError(RuntimeError):
    """A fault, a time-out, a reset or a failed self-test. The next run starts afresh."""


@dataclass
class MemorySpeed:
    read_mb_per_s: float
    write_mb_per_s: float
    read_latency_ns: float


class Engine:
    """Loads a bitstream, or takes a pynq.Overlay that is loaded, and measures its clock."""

    def __init__(self, overlay: Any, ip: str | None = None) -> None:
        self.overlay = pynq.Overlay(str(overlay)) if isinstance(overlay, str | Path) else overlay
        blocks = self.overlay.ip_dict
        if ip is None:
            ours = [name for name in blocks if "voxsmith" in name + blocks[name].get("type", "")]
            ip = ours[0] if len(ours) == 1 else None
        if ip not in blocks:
            raise EngineError(f"which of {sorted(blocks)} is the engine? Give its name as ip=.")
        self.registers = pynq.MMIO(blocks[ip]["phys_addr"], blocks[ip]["addr_range"])
        if self.read(r.REG_MAGIC) != r.ISA_MAGIC:
            raise EngineError(f"{ip} is not a Voxsmith engine. Check the bitstream.")
        if self.read(r.REG_VERSION) != r.ISA_VERSION:
            raise EngineError("the engine and this driver differ. Take both from one release.")
        self.stop()
        self.clock_mhz = self._measure_clock_mhz()

    def load(self, folder: str | Path, any_clock: bool = False) -> "Model":
        """As many models as fit may be loaded, and run in any order."""
        bundle = Bundle(folder)
        for name in ("version", "lanes", "buffer_words", "ring_entries"):
            wanted, found = getattr(bundle, name), self.read(getattr(r, f"REG_{name.upper()}"))
            if wanted != found:
                raise BundleError(
                    f"{folder}: the bundle is for another engine: it needs {name} {wanted}, and "
                    f"this one has {found}. Compile the model with this bitstream's board file."
                )
        if not any_clock and abs(self.clock_mhz / bundle.clock_mhz - 1) > CLOCK_TOLERANCE:
            raise BundleError(
                f"{folder}: the bundle is for {bundle.clock_mhz:.1f} MHz, and the engine runs at "
                f"{self.clock_mhz:.1f} MHz. Set pynq.Clocks.fclk0_mhz before making the Engine, "
                "compile with --clock-mhz, or pass any_clock=True."
            )
        return Model(self, bundle)

    def read(self, offset: int) -> int:
        return int(self.registers.read(offset))

    def write(self, offset: int, value: int) -> None:
        self.registers.write(offset, int(value))

    def is_busy(self) -> bool:
        return bool(self.read(r.REG_STATUS) & r.STATUS_BUSY)

    def wait(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while self.is_busy():
            if time.monotonic() > deadline:
                # This thread may have been kept waiting since it last looked.
                return not self.is_busy()
            time.sleep(POLL_SECONDS)
        return True

    def stop(self) -> None:
        """Ends any run."""
        if self.is_busy():
            self.write(r.REG_CONTROL, r.CONTROL_ABORT)
            if not self.wait(ABORT_SECONDS):
                raise EngineError(
                    "the engine ignores an abort: its bus does not answer. "
                    "Check the design's memory ports, and load the bitstream again."
                )
        self.write(r.REG_CONTROL, r.CONTROL_ACKNOWLEDGE)

    def _read_clock(self) -> tuple[float, int]:
        """Of several tries, the one that was least held up."""
        tries = [(time.monotonic(), self.read(r.REG_TICKS), time.monotonic()) for _ in range(5)]
        before, ticks, after = min(tries, key=lambda attempt: attempt[2] - attempt[0])
        return (before + after) / 2, ticks

    def _measure_clock_mhz(self) -> float:
        start, first = self._read_clock()
        time.sleep(CLOCK_WINDOW_SECONDS)
        end, last = self._read_clock()
        return (last - first) % 2**32 / (end - start) / 1e6


class Regions:
    """A contiguous buffer for each of the engine's regions, with the constants in place."""

    def __init__(self, subject: Path, sizes: list[int], constants: bytes) -> None:
        self.sizes = sizes
        self.buffers: list[Any] = []
        try:
            for size in sizes:
                self.buffers.append(pynq.allocate((max(size, CACHE_ALIGNMENT),), dtype=np.uint8))
        except (MemoryError, OSError, RuntimeError) as error:
            self.free()
            raise MemoryError(
                f"{subject}: it needs {sum(sizes)} bytes of contiguous memory. Close other models "
                "and notebooks, or raise cma= in the kernel's boot arguments."
            ) from error
        self.arrays = [np.asarray(buffer) for buffer in self.buffers]
        for array in self.arrays:
            array[:] = 0
        self.arrays[r.REGION_CONSTANTS][: len(constants)] = np.frombuffer(constants, np.uint8)
        # All of them, so that no dirty line is left to be evicted over what the engine writes.
        for buffer in self.buffers:
            buffer.flush()

    def lines(self, region: int, start: int, end: int) -> Any:
        """The whole cache lines that cover a range."""
        return self.buffers[region][start - start % CACHE_ALIGNMENT : end + -end % CACHE_ALIGNMENT]

    def free(self) -> None:
        self.arrays = []
        while self.buffers:
            self.buffers.pop().freebuffer()


class Model:
    """A loaded bundle. `counters` has the engine's own counts for the last inference."""

    def __init__(self, engine: Engine, bundle: Bundle) -> None:
        self.engine = engine
        self.bundle = bundle
        self.inputs = {port.name: tuple(port.dims) for port in bundle.inputs}
        self.outputs = {port.name: tuple(port.dims) for port in bundle.outputs}
        predicted = bundle.predicted_cycles / (engine.clock_mhz * 1e6)
        self.timeout_seconds = 1 + 10 * predicted if predicted else 60.0
        self.counters = dict.fromkeys(COUNTERS, 0)
        self._regions = Regions(bundle.folder, bundle.region_bytes, bundle.constants)

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Gives the contiguous memory back."""
        self.engine.stop()
        self._regions.free()

    @property
    def latency_ms(self) -> float:
        """The engine's time for the last inference, without the processor's."""
        return self.counters["cycles"] / self.engine.clock_mhz / 1000

    def run(self, *inputs: Array) -> Array | list[Array]:
        """Takes N samples for each input, and gives float32 [N, ...]: a list for several."""
        arrays = [np.asarray(array) for array in inputs]
        counts = {len(array) if array.ndim else 0 for array in arrays}
        if len(arrays) != len(self.inputs) or len(counts) != 1:
            raise ValueError(f"give an array of N samples for each input: {self.inputs}")
        ports = self.bundle.outputs
        results = [np.empty((len(arrays[0]), *port.dims), np.float32) for port in ports]
        for index in range(len(arrays[0])):
            steps = self._infer(self._quantize([array[index] for array in arrays]))
            for result, port, values in zip(results, ports, steps, strict=True):
                result[index] = host.to_user_layout(port, host.dequantize(port, values))
        return results[0] if len(results) == 1 else results

    def self_test(self) -> None:
        """Runs the bundle's golden input, and compares every output byte."""
        ports = self.bundle.inputs + self.bundle.outputs
        ends = np.cumsum([math.prod(port.shape) for port in ports])
        if len(self.bundle.golden) != ends[-1]:
            raise BundleError(f"{self.bundle.folder}: it has no golden vectors. Compile it again.")
        parts = zip(np.split(self.bundle.golden, ends[:-1]), ports, strict=True)
        golden = [values.reshape(port.shape) for values, port in parts]
        # What an earlier self-test left must not pass for this one's result.
        self._memory(r.REGION_OUTPUT)[:] = 0x5A
        self._regions.buffers[r.REGION_OUTPUT].flush()
        results = self._infer(golden[: len(self.inputs)])
        for name, got, wanted in zip(
            self.outputs, results, golden[len(self.inputs) :], strict=True
        ):
            if not np.array_equal(got, wanted):
                raise self._error(
                    f"the self-test gave a wrong '{name}'. Check that the bitstream met timing at "
                    f"{self.engine.clock_mhz:.1f} MHz, and the memory ports' widths"
                )

    def benchmark(self, board_path: str | Path | None = None) -> MemorySpeed:
        """Times DDR. With a path, writes a new board file that has the measured figures."""
        words = Words(self.bundle.read("benchmark.bin"))
        scratch_bytes = words.integer()
        peak, read_share, write_share, expected_read, expected_write, turnaround = words.reals(6)
        read, write, beats = self._time_transfers(words.text(), scratch_bytes)
        mhz = self.engine.clock_mhz
        speed = MemorySpeed(
            mhz * read["read_bytes"] / read["cycles"],
            mhz * write["write_bytes"] / write["cycles"],
            max(beats["cycles"] / beats["read_bursts"] - turnaround, 1) * 1000 / mhz,
        )
        if board_path is not None:
            text = self.bundle.read("board.toml").decode()
            for key, value in {
                "read_efficiency": _efficiency(
                    speed.read_mb_per_s, expected_read, peak, read_share
                ),
                "write_efficiency": _efficiency(
                    speed.write_mb_per_s, expected_write, peak, write_share
                ),
                "read_latency_ns": speed.read_latency_ns,
            }.items():
                text = re.sub(f"(?m)^{key} = .*", f"{key} = {value:.4f}", text)
            with open(board_path, "x", encoding="utf-8") as file:
                file.write(text)
        return speed

    def _time_transfers(self, instructions: bytes, scratch_bytes: int) -> list[dict[str, int]]:
        regions = Regions(
            self.bundle.folder, [len(instructions), 0, 0, scratch_bytes], instructions
        )
        runs = [(r.QUEUE_LOAD, 0), (r.QUEUE_STORE, 0), (r.QUEUE_LOAD, r.CONTROL_SINGLE_BEAT)]
        counters = []
        try:
            for index, (queue, flags) in enumerate(runs):
                segment = Segment([(0, [])] * r.ISA_QUEUES)
                segment.streams[queue] = (index * r.ISA_INSTRUCTION_BYTES, [-1])
                self._begin()
                self._run_segment(regions, segment, flags)
                counters.append(self.counters)
        finally:
            regions.free()
        return counters

    def _error(self, cause: str) -> EngineError:
        return EngineError(f"{self.bundle.folder}: {cause}.")

    def _memory(self, region: int) -> Array:
        if not self._regions.arrays:
            raise self._error("the model is closed. Load it again")
        return self._regions.arrays[region]

    def _quantize(self, samples: list[Array]) -> list[Array]:
        steps = []
        for port, sample in zip(self.bundle.inputs, samples, strict=True):
            # A vector beside the volume, such as a patient's age, is fed as stored.
            is_vector = len(samples) > 1 and math.prod(port.shape[1:]) == 1
            values = preprocess(port, sample, {} if is_vector else self.bundle.preprocessing)
            steps.append(host.quantize(port, values))
        return steps

    def _infer(self, inputs: list[Array]) -> list[Array]:
        for port, steps in zip(self.bundle.inputs, inputs, strict=True):
            host.pack(port, steps, self._memory(r.REGION_INPUT))
        self._regions.buffers[r.REGION_INPUT].flush()
        had_weights = self._begin()
        flags = r.CONTROL_KEEP_WEIGHTS if had_weights and self.bundle.weights_stay else 0
        flags |= r.CONTROL_SINGLE_BEAT if self.bundle.single_beat else 0
        for segment in self.bundle.segments:
            self._run_segment(self._regions, segment, flags)
            if segment.step:
                self._take_host_step(segment.step)
        self.engine.write(r.REG_OWNER, self.bundle.owner)
        self._regions.buffers[r.REGION_OUTPUT].invalidate()
        return [host.unpack(port, self._memory(r.REGION_OUTPUT)) for port in self.bundle.outputs]

    def _take_host_step(self, step: HostStep) -> None:
        sums_end = step.sums_offset + step.sums_bytes
        self._regions.lines(r.REGION_SCRATCH, step.sums_offset, sums_end).invalidate()
        host.run_host_step(step, self._memory(r.REGION_SCRATCH), self._memory(r.REGION_CONSTANTS))
        written = min(step.header_offsets), max(step.line_offsets) + PARAMETER_LINE_BYTES
        self._regions.lines(r.REGION_CONSTANTS, *written).flush()

    def _begin(self) -> bool:
        """Takes the engine, and says whether its ring still holds this model's weights."""
        self.engine.stop()
        had_weights = self.engine.read(r.REG_OWNER) == self.bundle.owner
        self.engine.write(r.REG_OWNER, self.bundle.owner | RUNNING)
        self.counters = dict.fromkeys(COUNTERS, 0)
        return had_weights

    def _check_no_reset(self) -> None:
        if self.engine.read(r.REG_OWNER) != self.bundle.owner | RUNNING:
            raise self._error("the engine was reset in mid-run, or another program took it")

    def _current_layer(self, streams: list[tuple[int, list[int]]]) -> str:
        """Queues run ahead of each other: this is the earliest layer that any has not finished."""
        unfinished = []
        for queue, (_, layers) in enumerate(streams):
            done = self.engine.read(r.REG_QUEUE_DONE + queue * r.ISA_GROUP_STRIDE)
            unfinished += layers[done : done + 1]
        earliest = min(unfinished, default=-1)
        return self.bundle.layers[earliest] if earliest >= 0 else "(none)"

    def _run_segment(self, regions: Regions, segment: Segment, flags: int) -> None:
        engine = self.engine
        streams = list(segment.streams)
        if flags & r.CONTROL_KEEP_WEIGHTS:
            streams[r.QUEUE_WEIGHTS] = (0, [])
        for region, buffer in enumerate(regions.buffers):
            group = region * r.ISA_GROUP_STRIDE
            engine.write(r.REG_REGION_BASE + group, buffer.device_address % 2**32)
            engine.write(r.REG_REGION_BASE + group + 4, buffer.device_address >> 32)
            engine.write(r.REG_REGION_SIZE + group, regions.sizes[region])
        for queue, (offset, layers) in enumerate(streams):
            engine.write(r.REG_QUEUE_OFFSET + queue * r.ISA_GROUP_STRIDE, offset)
            engine.write(r.REG_QUEUE_LENGTH + queue * r.ISA_GROUP_STRIDE, len(layers))
        # A reset among those writes could have left a region at address 0.
        self._check_no_reset()
        try:
            engine.write(r.REG_CONTROL, r.CONTROL_START | flags)
            self._finish(streams)
        finally:
            # Also on an interrupted notebook cell: the engine must not outlive its buffers.
            engine.stop()

    def _finish(self, streams: list[tuple[int, list[int]]]) -> None:
        if not self.engine.wait(self.timeout_seconds):
            raise self._error(
                f"the engine timed out after {self.timeout_seconds:g} s "
                f"in layer '{self._current_layer(streams)}'"
            )
        if fault := self.engine.read(r.REG_FAULT):
            cause = FAULTS.get(fault, "an abort (is another program using it?)")
            layer = self._current_layer(streams)
            raise self._error(f"the engine stopped in layer '{layer}' on {cause}")
        for name, index in COUNTERS.items():
            offset = r.REG_COUNTERS + index * r.ISA_COUNTER_STRIDE
            self.counters[name] += self.engine.read(offset) | self.engine.read(offset + 4) << 32
        self._check_no_reset()


def _efficiency(measured: float, expected: float, peak: float, assumed: float) -> float:
    """A rate near the expected one may be the ports' limit: the DRAM is at least that fast."""
    share = min(measured / peak, 1)
    return share if measured < 0.95 * expected else max(share, assumed)
