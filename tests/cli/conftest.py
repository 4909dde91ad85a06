"""One small classifier, its data and its bundle, which the tests of the command share."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from support.cli import TINY_BOARD, voxsmith
from support.networks import Builder, onnxruntime_output


def classifier():
    net = Builder(seed=3)
    x = net.op("Relu", net.conv(net.input((1, 4, 6, 7)), 16, (3, 3, 3)))
    x = net.op("Relu", net.conv(x, 32, (3, 3, 3), name="middle"))
    x = net.op("MaxPool", x, kernel_shape=[2, 2, 2], strides=[2, 2, 2])
    x = net.op("Relu", net.conv(x, 16, (1, 3, 3)))
    return net.model(net.dense(net.op("Flatten", x), 4))


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The labels are the model's own answers, with every fourth test label made wrong."""
    folder = tmp_path_factory.mktemp("example")
    model = classifier()
    random = np.random.default_rng(0)
    arrays = {}
    for split, count in [("train", 32), ("val", 8), ("test", 24)]:
        images = random.standard_normal((count, 4, 6, 7)).astype(np.float32)
        arrays[f"{split}_images"] = images
        arrays[f"{split}_labels"] = onnxruntime_output(model, images[:, None]).argmax(axis=1)
    arrays["test_labels"][::4] = (arrays["test_labels"][::4] + 1) % 4
    paths = {name: folder / name for name in ["model.onnx", "data.npz", "x.npy", "bundle"]}
    onnx.save(model, paths["model.onnx"])
    np.savez(paths["data.npz"], **arrays)
    np.save(paths["x.npy"], arrays["test_images"][:3, None])
    example = SimpleNamespace(arrays=arrays, **{path.stem: path for path in paths.values()})
    example.sources = [example.model, "--board", TINY_BOARD, "--data", example.data]
    voxsmith("compile", *example.sources, "-o", example.bundle)
    return example
