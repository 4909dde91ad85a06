"""Every pattern, by value against ONNX Runtime: in float, after export, and on the engine."""

import numpy as np
import onnx
import pytest

from support.cli import TINY_BOARD, voxsmith
from support.networks import random_network, relative_error, round_trip
from support.patterns import PATTERNS, expected_outputs, inputs_for

MODELS = PATTERNS | {
    f"random-{seed}": lambda seed=seed: random_network(seed, wide=True, blocks=6, keep=0.6)
    for seed in range(6)
}


def run(model, inputs, *options):
    voxsmith("run", model, "--input", inputs, "-o", inputs.with_name("y.npz"), *options)
    with np.load(inputs.with_name("y.npz")) as outputs:
        return dict(outputs)


def assert_close(actual, expected, tolerance):
    assert actual.keys() == expected.keys()
    for name in expected:
        assert relative_error(actual[name], expected[name]) < tolerance, name


def declarations(model):
    """Each port's name, type and axes, less output sizes that shape inference left open."""
    constants = {tensor.name for tensor in model.graph.initializer}
    return [
        (info.name, info.type.tensor_type.elem_type, list(info.type.tensor_type.shape.dim))
        for info in [*model.graph.input, *model.graph.output]
        if info.name not in constants
    ]


@pytest.fixture(params=MODELS)
def case(request, tmp_path):
    model = MODELS[request.param]()
    inputs = inputs_for(model)
    onnx.save(model, tmp_path / "model.onnx")
    np.savez(tmp_path / "x.npz", **inputs)
    return model, inputs, expected_outputs(model, inputs)


def test_float_and_export(case, tmp_path):
    model, inputs, expected = case
    assert_close(run(tmp_path / "model.onnx", tmp_path / "x.npz"), expected, 1e-5)

    exported = round_trip(tmp_path / "model.onnx", tmp_path / "once.onnx")
    onnx.checker.check_model(exported, full_check=True)
    assert_close(expected_outputs(exported, inputs), expected, 1e-5)
    for ours, theirs in zip(declarations(exported), declarations(model), strict=True):
        assert ours[:2] == theirs[:2]
        if theirs[2] and not any(axis.dim_param.startswith("unk") for axis in theirs[2]):
            assert ours[2] == theirs[2]
    assert round_trip(tmp_path / "once.onnx", tmp_path / "twice.onnx") == exported


def test_engine(case, tmp_path):
    _, _, expected = case
    bundle, inputs = tmp_path / "bundle", tmp_path / "x.npz"
    voxsmith(
        "compile", tmp_path / "model.onnx", "--board", TINY_BOARD, "--data", inputs, "-o", bundle
    )
    on_cpu = run(bundle, inputs)
    assert_close(on_cpu, expected, 0.1)
    on_rtl = run(bundle, inputs, "--backend", "rtl")
    assert all(on_rtl[name].tobytes() == on_cpu[name].tobytes() for name in on_cpu)
