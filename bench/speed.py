"""Latency of full-size networks on the RTL, dense and pruned, against targets and the prediction.

Arguments pick rows by words of their names: `./dev bench speed c3d zcu102 pruned`. The weights of
all but the VGG are random, so nothing here says anything about accuracy.
"""

from dataclasses import dataclass

from bench.harness import Targets
from bench.simulation import Simulated, dense_model, pruned_model, simulate

LEAST_SPEEDUP = 3.5
MOST_PREDICTION_ERROR = 3.0


@dataclass(frozen=True)
class Row:
    network: str
    board: str
    pruned: bool
    most_ms: float | None = None
    least_per_second: float | None = None
    clock_mhz: float | None = None

    def name(self) -> str:
        return f"{self.network} {self.board} {'pruned' if self.pruned else 'dense'}"


ROWS = [
    Row("cifar10_vgg", "pynq-z2", False, 3.3, clock_mhz=66.7),
    Row("cifar10_vgg", "pynq-z2", True, 1.0, clock_mhz=66.7),
    Row("c3d", "pynq-z2", False, 1200),
    Row("c3d", "pynq-z2", True, 320),
    Row("c3d", "zcu102", False, 65),
    Row("c3d", "zcu102", True, 18),
    Row("r2plus1d_18", "zcu102", True, 20),
    Row("c3d", "kv260", True, 34),
    Row("c3d", "alveo-u50", True, least_per_second=100),
    *(
        Row(network, "pynq-z2", pruned)
        for network in ("r2plus1d_18", "r3d_18", "mc3_18")
        for pruned in (False, True)
    ),
]


def measure(row: Row, targets: Targets) -> Simulated:
    model = pruned_model(row.network) if row.pruned else dense_model(row.network)
    clock = ["--clock-mhz", str(row.clock_mhz)] if row.clock_mhz else []
    result = simulate(model, row.board, clock)
    print(f"{row.name()}: {result}")
    targets.require("the RTL equals the CPU executor", result.bit_exact)
    targets.at_most("prediction error", result.prediction_error(), MOST_PREDICTION_ERROR, "%")
    if row.most_ms:
        targets.at_most("simulated latency", result.latency_ms, row.most_ms, " ms")
    if row.least_per_second:
        rate = result.engines * 1000 / result.latency_ms
        targets.at_least(
            f"{result.engines} engines, one simulated", rate, row.least_per_second, "/s"
        )
    return result


def main(arguments: list[str]) -> int:
    targets = Targets()
    dense_cycles = {}
    for row in ROWS:
        if not set(arguments) <= set(row.name().split()):
            continue
        cycles = measure(row, targets).cycles
        if not row.pruned:
            dense_cycles[row.network, row.board] = cycles
        elif dense := dense_cycles.get((row.network, row.board)):
            if row.board == "pynq-z2" and row.network != "cifar10_vgg":
                targets.at_least("gain from pruning", dense / cycles, LEAST_SPEEDUP, "x")
    return targets.exit_status()
