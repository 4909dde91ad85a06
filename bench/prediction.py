"""Predicted cycles against the RTL's, on seeded random networks.

Arguments, all optional: the number of networks, and then the boards that they take turns on.
"""

import sys
from pathlib import Path

import numpy as np

import onnx
from bench.harness import ROOT, Targets, scratch, voxsmith

sys.path.append(str(ROOT / "tests"))
from support.networks import random_network, random_samples

# The model has no fitted parameters, and the tests do not use these seeds.
FIRST_SEED = 70_000
NETWORKS = 40
BOARDS = ["pynq-z2", str(ROOT / "tests/support/tiny_wide.toml"), "ulx3s-85f"]
SCHEDULES = ["fastest", "overlap", "fastest", "overlap", "bursts", "fastest", "serial"]


def write_network(seed: int, folder: Path) -> tuple[Path, Path]:
    random = np.random.default_rng(seed)
    larger = (int(random.integers(1, 5)), *(int(size) for size in random.integers(8, 25, 3)))
    model = random_network(
        seed,
        blocks=int(random.integers(2, 7)),
        wide=bool(random.integers(2)),
        keep=float(random.choice([1.0, 0.5, 0.2])),
        shape=larger if random.integers(3) == 0 else None,
    )
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "samples.npy", random_samples(model, 1))
    return folder / "model.onnx", folder / "samples.npy"


def errors(seed: int, board: str, schedule: str) -> tuple[float, float]:
    """Of the cycles and of the DDR bytes, in per cent."""
    folder = scratch("prediction")
    model, samples = write_network(seed, folder)
    bundle = folder / "bundle"
    options = ["--board", board, "--data", samples, "--schedule", schedule]
    predicted = voxsmith("compile", model, *options, "-o", bundle)["predicted"]
    run = voxsmith("run", bundle, "--input", samples, "-o", folder / "y.npy", "--backend", "rtl")
    cycles = predicted["cycles"]
    simulated = run["cycles"]
    print(f"{seed} {Path(board).stem:10} {schedule:8} {cycles:12,} predicted {simulated:12,} RTL")
    return (
        100 * abs(cycles / simulated - 1),
        100 * abs(predicted["ddr_bytes"] / run["ddr_bytes"] - 1),
    )


def main(arguments: list[str]) -> int:
    count = int(arguments[0]) if arguments else NETWORKS
    boards = arguments[1:] or BOARDS
    cycles, traffic = np.transpose(
        [
            errors(FIRST_SEED + i, boards[i % len(boards)], SCHEDULES[i % len(SCHEDULES)])
            for i in range(count)
        ]
    )
    targets = Targets()
    targets.at_most(f"mean error in cycles, over {count} networks", cycles.mean(), 2, "%")
    targets.at_most("worst error in cycles", cycles.max(), 5, "%")
    targets.at_most("worst error in DDR bytes", traffic.max(), 5, "%")
    return targets.exit_status()
