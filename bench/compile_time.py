"""Time and memory to compile C3D, and the same for ten times its input volume."""

from pathlib import Path

import onnx

from bench.harness import Outcome, Targets, scratch, timed_voxsmith
from bench.simulation import dense_model, write_noise

GROWTH = 10
# The longer clips need more contiguous memory than the board's stock kernel gives.
BOARD = f'base = "zcu102"\n[memory]\ncontiguous_bytes = {512 << 20}\n'


def with_longer_clips(model_path: Path, output: Path) -> Path:
    """The last pool grows with the clip, so that the dense layers stay as they are."""
    model = onnx.load(model_path)
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_value *= GROWTH
    del model.graph.value_info[:]
    last_pool = [node for node in model.graph.node if node.op_type == "MaxPool"][-1]
    for attribute in last_pool.attribute:
        if attribute.name in ("kernel_shape", "strides"):
            attribute.ints[0] *= GROWTH
    onnx.save(model, output)
    return output


def compile_model(model: Path, clips: int = 8) -> Outcome:
    folder = scratch("compile_time")
    data = write_noise(model, clips, folder / "noise.npy")
    board = folder / "zcu102.toml"
    board.write_text(BOARD)
    outcome = timed_voxsmith(
        "compile", model, "--board", board, "--data", data, "-o", folder / "bundle"
    )
    print(f"{model.name}, {clips} clips: {outcome.cpu_seconds:.1f} s of CPU time")
    return outcome


def main(arguments: list[str]) -> int:
    targets = Targets()
    model = dense_model("c3d")
    base = compile_model(model)
    targets.at_most("time", base.wall_seconds, 30, " s")
    targets.at_most("memory", base.peak_bytes / 1e9, 2, " GB")
    targets.at_most("time from 16 clips", compile_model(model, 16).wall_seconds, 60, " s")
    longer = compile_model(with_longer_clips(model, scratch("compile_time") / "c3d_longer.onnx"))
    targets.at_most("growth in time", longer.wall_seconds / base.wall_seconds, GROWTH, "x")
    targets.at_most("growth in memory", longer.peak_bytes / base.peak_bytes, GROWTH, "x")
    return targets.exit_status()
