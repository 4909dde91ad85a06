"""Plots accuracy against latency for Voxsmith, channel pruning and narrower networks.

It draws the accuracy benchmark's results, and runs those of its rows that have none yet.
Arguments name the models to draw.
"""

import statistics
from typing import Any

from matplotlib import pyplot

from bench import accuracy
from bench.harness import ROOT

PLOT = ROOT / "docs/tradeoff.svg"
OWN_ROWS = {
    "voxel": ["voxel", "voxel-8x", "voxel-target", "voxel-matched"],
    "video": ["video", "video-8x", "video-target"],
    "hippocampus": ["hippocampus", "hippocampus-matched"],
}


def runs_of(name: str) -> list[Any]:
    row = accuracy.ROWS[name]
    return [accuracy.build(name, row, seed) for seed in range(row.seeds)]


def point_of(name: str) -> tuple[float, float]:
    runs, metric = runs_of(name), accuracy.ROWS[name].metric
    latency_ms = max(run["simulated"]["latency_ms"] for run in runs)
    return latency_ms, statistics.mean(accuracy.score(run, "int8", metric) for run in runs)


def draw(axes: Any, model: str) -> None:
    row, first = accuracy.ROWS[model], runs_of(model)[0]
    ways = [
        ("Voxsmith", "o-", OWN_ROWS[model]),
        ("Torch-Pruning", "s--", [f"{model}-channels-{width}" for width in accuracy.WIDTHS]),
        ("Narrower network", "^:", [f"{model}-narrow-{width}" for width in accuracy.WIDTHS]),
    ]
    for label, style, names in ways:
        axes.plot(*zip(*sorted(map(point_of, names)), strict=True), style, label=label)
    dense = (
        first["dense"]["simulated"]["latency_ms"],
        accuracy.score(first, "dense_float", row.metric),
    )
    axes.plot(*dense, "k*", label="Dense, in float")
    axes.set_title(f"{model}: {row.board}, {first['clock_mhz']:g} MHz")
    axes.set_xlabel("Latency, simulated on the RTL (ms)")
    axes.set_ylabel("Test Dice" if row.metric == "dice" else "Test accuracy (%)")
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)


def main(arguments: list[str]) -> int:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "voxsmith"})
    models = arguments or list(OWN_ROWS)
    figure = pyplot.figure(figsize=(4.5 * len(models), 3.8), layout="constrained")
    for place, model in enumerate(models, 1):
        draw(figure.add_subplot(1, len(models), place), model)
    figure.axes[0].legend(loc="lower right")
    figure.savefig(PLOT, metadata={"Date": None, "Creator": None})
    print(f"Wrote {PLOT}")
    return 0
