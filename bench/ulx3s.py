"""The ULX3S system: simulated with LiteDRAM through its serial link, and routed to a bitstream.

With the argument `simulate` or `route`, only that half runs.
"""

import importlib
import json
import os
import subprocess
import sys
import tty
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench.harness import ROOT, Targets, scratch, timed_voxsmith, voxsmith

sys.path.append(str(ROOT / "tests"))
from support.networks import Builder, random_samples

BOARD = "ulx3s-85f"
CLOCK_MHZ = 50
CLOCKS_PER_BIT = CLOCK_MHZ / 3


def networks() -> dict[str, onnx.ModelProto]:
    """Small, since every byte takes 167 cycles to cross the link."""
    models = {}
    net = Builder(1)
    x = net.op("Relu", net.conv(net.input((1, 8, 10, 10)), 16, (3, 3, 3)))
    x = net.op("MaxPool", x, kernel_shape=[2, 2, 2], strides=[2, 2, 2])
    x = net.op("Relu", net.conv(x, 32, (3, 3, 3), keep=0.4))
    models["classifier"] = net.model(
        net.dense(net.op("Flatten", net.op("GlobalAveragePool", x)), 5)
    )

    net = Builder(2)
    x = net.op("Relu", net.conv(net.input((8, 6, 12, 12)), 8, (1, 1, 1)))
    models["pointwise"] = net.model(x)

    net = Builder(3)
    x = net.conv(net.input((4, 4, 6, 7)), 12, (3, 3, 3), keep=0.5)
    x = net.op("Relu", net.instance_norm(x))
    models["normalised"] = net.model(net.conv(x, 16, (3, 3, 3), keep=0.5))
    return models


def build_simulator(folder: Path) -> Path:
    project, system = folder / "project", folder / "system"
    voxsmith("synth", "--board", BOARD, "--project-only", "-o", project)
    options = f"--simulation --clock-mhz={CLOCK_MHZ} --port-bytes=8".split()
    subprocess.run([sys.executable, project / "generate.py", system, *options], check=True)
    verilate = (
        "verilator --cc --exe --build -j 2 -O3 --no-timing --quiet -Wno-fatal -Wno-lint -Wno-style "
        "-Wno-TIMESCALEMOD -Wno-COMBDLY -Wno-INITIALDLY -Wno-UNOPTFLAT "
        "--output-split 0 -MAKEFLAGS OPT_FAST=-O1 "
        "--top-module voxsmith_system -o simulator -F ../project/rtl/sources.f voxsmith_system.v"
    )
    command = [*verilate.split(), str(ROOT / "bench/ulx3s_simulator.cpp")]
    subprocess.run(command, cwd=system, check=True, stdout=subprocess.DEVNULL)
    return system / "obj_dir" / "simulator"


@contextmanager
def serial_port(simulator: Path, log: Path) -> Iterator[str]:
    """The port of a system that has just started. The SDRAM model's complaints go to `log`."""
    board_side, host_side = os.openpty()
    tty.setraw(host_side)
    command = [str(simulator), str(board_side), str(CLOCKS_PER_BIT)]
    with (
        open(log, "w") as file,
        subprocess.Popen(command, pass_fds=[board_side], stdout=file) as run,
    ):
        os.close(board_side)
        try:
            yield os.ttyname(host_side)
        finally:
            run.terminate()
            os.close(host_side)


def run_host_program(simulator: Path, folder: Path) -> Any:
    """Returns the engine's counters for the second inference, after the self-test."""
    options = "bundle --input x.npy -o board.npy --any-clock --timeout 600".split()
    with serial_port(simulator, folder / "sdram.log") as port:
        command = [sys.executable, "../project/voxsmith_ulx3s.py", port, *options]
        return json.loads(subprocess.check_output(command, cwd=folder))


def measure_memory(simulator: Path, folder: Path) -> None:
    """The driver's own memory benchmark, from which the board file's figures come."""
    sys.path.append(str(folder.parent / "project"))
    host = importlib.import_module("voxsmith_ulx3s")
    with serial_port(simulator, folder / "benchmark.log") as port:
        link = host.SerialLink(port, timeout_seconds=600)
        engine = host.connect(link)
        model = engine.load(folder / "bundle", any_clock=True)
        engine.clock_mhz, model.timeout_seconds = CLOCK_MHZ, 3600
        print(f"LiteDRAM, simulated: {model.benchmark()}")


def blind_prediction(model: Path, samples: Path) -> int:
    """From memory figures that were assumed, where the board's own are fitted to LiteDRAM."""
    board = model.with_name("assumed.toml")
    board.write_text(
        f'base = "{BOARD}"\n[memory]\n'
        "read_efficiency = 0.9\nwrite_efficiency = 0.9\nread_latency_ns = 320\n"
    )
    options = ["--board", board, "--data", samples, "-o", model.with_name("assumed")]
    return int(voxsmith("compile", model, *options)["predicted"]["cycles"])


def simulate(targets: Targets) -> None:
    simulator = build_simulator(scratch("ulx3s"))
    for name, model in networks().items():
        folder = scratch(f"ulx3s/{name}")
        bundle, samples = folder / "bundle", folder / "x.npy"
        onnx.save(model, folder / "model.onnx")
        np.save(samples, random_samples(model, 1))
        voxsmith(
            "compile", folder / "model.onnx", "--board", BOARD, "--data", samples, "-o", bundle
        )
        voxsmith("run", bundle, "--input", samples, "-o", folder / "cpu.npy")
        counters = run_host_program(simulator, folder)
        complaints = (folder / "sdram.log").read_text()
        same = np.load(folder / "board.npy").tobytes() == np.load(folder / "cpu.npy").tobytes()
        targets.require(f"{name}: the outputs are the CPU's", same)
        targets.require(f"{name}: LiteDRAM's checker finds no timing violation", not complaints)
        predicted = json.loads((bundle / "report.json").read_text())["predicted"]["cycles"]
        print(f"{name}: {predicted:,} cycles predicted; simulated with LiteDRAM: {counters}")
        print(f"{name}: {blind_prediction(folder / 'model.onnx', samples):,} from assumed figures")
        error = 100 * abs(predicted / counters["cycles"] - 1)
        targets.at_most(f"{name}: error of the prediction", error, 5, "%")
    measure_memory(simulator, folder)


def route(targets: Targets) -> None:
    outcome = timed_voxsmith("synth", "--board", BOARD, "-o", scratch("ulx3s/routed"))
    used, available = outcome.json["used"], outcome.json["available"]
    print(f"{used} in {outcome.cpu_seconds:.0f} CPU-seconds")
    targets.at_least("multipliers in use", 100 * used["dsp"] / available["dsp"], 50, "%")
    targets.at_most("LUTs in use", 100 * used["lut"] / available["lut"], 80, "%")
    targets.at_least("routed clock", outcome.json["fmax_mhz"], CLOCK_MHZ, " MHz")
    targets.require("there is a bitstream", Path(outcome.json["bitstream"]).stat().st_size > 0)


def main(arguments: list[str]) -> int:
    targets = Targets()
    halves = {"simulate": simulate, "route": route}
    for name in arguments or halves:
        halves[name](targets)
    return targets.exit_status()
