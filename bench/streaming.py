"""Runs a model over 1.25 GiB of samples in each kind of array file, with 320 MiB to allocate."""

import resource
import subprocess

import numpy as np
import onnx
from onnx import TensorProto, helper

from bench.harness import Targets, scratch

SHAPE = (1280, 1, 64, 64, 64)
MOST_ALLOCATED_BYTES = 320 << 20


def corner_model() -> onnx.ModelProto:
    graph = helper.make_graph(
        [helper.make_node("MaxPool", ["x"], ["y"], kernel_shape=[1] * 3, strides=[64] * 3)],
        "corner",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", *SHAPE[1:]])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", 1, 1, 1, 1])],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def limit_memory() -> None:
    """Mapped files do not count, since the system can drop their pages."""
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_ALLOCATED_BYTES, MOST_ALLOCATED_BYTES))


def main(arguments: list[str]) -> int:
    folder = scratch("streaming")
    onnx.save(corner_model(), folder / "model.onnx")
    samples = np.zeros(SHAPE, np.float32)
    # Enough noise to compress like data, and not like a zip bomb.
    samples[:, 0, 0] = np.random.default_rng(0).random((SHAPE[0], 64, 64))
    targets = Targets()
    for name, save in {
        "plain.npy": np.save,
        "stored.npz": np.savez,
        "compressed.npz": np.savez_compressed,
    }.items():
        save(folder / name, samples)
        command = ["voxsmith", "run", "model.onnx", "--input", name, "-o", "y.npy"]
        finished = subprocess.run(command, cwd=folder, preexec_fn=limit_memory).returncode == 0
        (folder / name).unlink()
        right = finished and (np.load(folder / "y.npy").ravel() == samples[:, 0, 0, 0, 0]).all()
        targets.require(f"{name}: every output is right within 320 MiB", bool(right))
    return targets.exit_status()
