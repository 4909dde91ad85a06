"""What INT8 costs the dense reference models: calibrated on train, reported on test."""

import numpy as np

from bench.harness import SHARED, Targets, data_file, scratch, voxsmith
from bench.oracle import onnxruntime_output, relative_error

MODELS = {
    "modelnet10_c3d": "modelnet10.npz",
    "utd_r2plus1d": "utd_mhad_depth.npz",
    "cifar10_vgg": "cifar10.npz",
}


def measure(name: str, targets: Targets) -> None:
    folder = scratch("int8_loss")
    model, data = SHARED / "models" / f"{name}.onnx", data_file(MODELS[name])
    with np.load(data) as arrays:
        samples, labels = arrays["test_images"].astype(np.float32), arrays["test_labels"].ravel()
    if name != "cifar10_vgg" and samples.ndim == 4:
        samples = samples[:, None]
    np.save(folder / "x.npy", samples)
    voxsmith("compile", model, "--board", "pynq-z2", "--data", data, "-o", folder / name)
    voxsmith("run", folder / name, "--input", folder / "x.npy", "-o", folder / "y.npy")
    expected, actual = onnxruntime_output(model, samples), np.load(folder / "y.npy")
    print(
        f"{name}, {len(labels)} test samples: float {np.mean(expected.argmax(1) == labels):.2%}, "
        f"INT8 {np.mean(actual.argmax(1) == labels):.2%}, "
        f"the same answer on {np.mean(actual.argmax(1) == expected.argmax(1)):.2%}"
    )
    targets.at_most(f"{name}, INT8 error", relative_error(actual, expected), 0.1)


def main(arguments: list[str]) -> int:
    if not (SHARED / "models").is_dir():
        print(f"Skipping: there are no models in {SHARED}. Set VOXSMITH_DATA.")
        return 0
    targets = Targets()
    for name in arguments or MODELS:
        measure(name, targets)
    return targets.exit_status()
