"""The memory model against bandwidths that others measured on real boards."""

import csv
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench.harness import SHARED

TRAFFIC = ("read", "write", "mixed")
# An engine takes the board's ports in this order, with bursts of 8 beats.
ENGINE_PORT_SETS = ("HP0", "HP0+HP1", "HP0+HP1+HP3")
ENGINE_BURST_BEATS = 8


@dataclass(frozen=True)
class Figure:
    name: str
    measured: float
    simulated: float
    # None for a set-up that no built-in engine uses: shown, but not held to a limit.
    tolerance: float | None

    @property
    def error(self) -> float:
        return self.simulated / self.measured - 1

    @property
    def misses(self) -> bool:
        return self.tolerance is not None and abs(self.error) > self.tolerance


def probe(board: str, clock_mhz: int, ports: int, beats: int, outstanding: int) -> dict[str, float]:
    command = ["bandwidth_probe", board, *map(str, (clock_mhz, ports, beats, outstanding))]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return dict(zip(TRAFFIC, map(float, output.split()), strict=True))


def pynq_figures() -> list[Figure]:
    cycles = 128 * 100 / probe("pynq-z2", 100, 1, 16, 1)["read"]
    figures = [Figure("pynq cycles a 16-beat read, one in flight", 37.4, cycles, 0.1)]
    # A one-beat read takes the latency, and one more cycle to issue the next.
    latency = 8 * 100 / probe("pynq-z2", 100, 1, 1, 1)["read"] - 1
    figures.append(Figure("pynq read latency in cycles", 20.25, latency, 0.1))
    for ports, measured in ((1, 800), (2, 1600), (4, 2008)):
        simulated = probe("pynq-z2", 100, ports, 8, 8)["read"]
        figures.append(Figure(f"pynq read MB/s, {ports} ports x 8 beats", measured, simulated, 0.1))
    saturated = probe("pynq-z2", 100, 4, 16, 8)
    for traffic, per_cent in zip(TRAFFIC, (97, 90, 87), strict=True):
        simulated = 100 * saturated[traffic] / 2100
        figures.append(Figure(f"zynq-7000 {traffic} efficiency, %", per_cent, simulated, 0.1))
    return figures


def zcu102_figures(table: Path) -> list[Figure]:
    figures = []
    with table.open(newline="") as file:
        for row in csv.DictReader(file):
            traffic, ports, beats = row["traffic"], row["ports"], int(row["burst_beats"])
            if ports in ENGINE_PORT_SETS and beats <= ENGINE_BURST_BEATS:
                simulated = probe("zcu102", 300, ports.count("HP"), beats, 16)[traffic]
                name = f"zcu102 {traffic} MB/s, {ports} x {beats} beats"
                tolerance = 0.15 if beats == ENGINE_BURST_BEATS else None
                figures.append(Figure(name, float(row["total_mb_per_s"]), simulated, tolerance))
    return figures


def main(arguments: list[str]) -> int:
    figures = pynq_figures()
    table = SHARED / "data" / "zcu102_ddr.csv"
    if table.exists():
        figures += zcu102_figures(table)
    else:
        print(f"skipping the ZCU102: there is no {table}; set VOXSMITH_DATA")
    print(f"{'':46}{'measured':>10}{'simulated':>11}{'error':>8}{'limit':>7}")
    for figure in figures:
        limit = "" if figure.tolerance is None else f"{figure.tolerance:.0%}"
        print(
            f"{figure.name:46}{figure.measured:10.1f}{figure.simulated:11.1f}"
            f"{figure.error:+8.1%}{limit:>7}{'  MISSED' if figure.misses else ''}"
        )
    return 1 if any(figure.misses for figure in figures) else 0
