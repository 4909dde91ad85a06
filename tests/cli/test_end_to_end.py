"""From ONNX to the RTL, against ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from support.cli import TINY_BOARD, voxsmith, voxsmith_json
from support.networks import (
    Builder,
    onnxruntime_output,
    onnxruntime_outputs,
    random_network,
    random_samples,
    relative_error,
)

INT8_ERROR = 0.1


def compile_model(folder, model, samples, *options):
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "data.npy", samples)
    sources = [folder / "model.onnx", "--board", TINY_BOARD, "--data", folder / "data.npy"]
    return voxsmith_json("compile", *sources, "-o", folder / "bundle", *options)


def run(folder, samples, *options):
    """Returns the output and the command's JSON."""
    np.save(folder / "x.npy", samples)
    files = [folder / "bundle", "--input", folder / "x.npy", "-o", folder / "y.npy"]
    counts = voxsmith_json("run", *files, *options)
    return np.load(folder / "y.npy"), counts


def bundle_files(bundle):
    return {path.name: path.read_bytes() for path in bundle.iterdir()}


@pytest.mark.parametrize("seed", range(16))
def test_random_networks_match_onnxruntime_and_the_rtl(tmp_path, seed):
    model = random_network(seed, keep=0.3 if seed % 2 else 1.0, wide=seed >= 10)
    samples = random_samples(model, 16, seed)
    report = compile_model(tmp_path, model, samples)

    on_cpu, _ = run(tmp_path, samples[:2])
    on_rtl, counts = run(tmp_path, samples[:2], "--backend", "rtl")
    stalled, stalled_counts = run(tmp_path, samples[:2], "--backend", "rtl", "--bus-stalls", seed)

    assert on_cpu.dtype == np.float32
    assert relative_error(on_cpu, onnxruntime_output(model, samples[:2])) <= INT8_ERROR
    assert on_rtl.tobytes() == on_cpu.tobytes() == stalled.tobytes()
    assert stalled_counts["cycles"] > counts["cycles"]
    assert report["predicted"]["cycles"] == pytest.approx(counts["cycles"], rel=0.05)
    assert report["predicted"]["ddr_bytes"] == counts["ddr_bytes"]
    assert sum(layer["cycles"] for layer in counts["layers"]) == counts["cycles"]


def test_each_schedule_is_right_and_faster_than_the_last(tmp_path, example):
    model, samples = onnx.load(example.model), np.load(example.x)
    outputs, cycles = set(), []
    for schedule in ["serial", "bursts", "overlap", "fastest"]:
        compile_model(tmp_path, model, samples, "--schedule", schedule)
        output, counts = run(tmp_path, samples[:2], "--backend", "rtl")
        outputs.add(output.tobytes())
        cycles.append(counts["cycles"])
    assert len(outputs) == 1
    assert cycles[0] > cycles[1] > cycles[2] >= cycles[3]


def test_report_counts_zero_blocks_and_follows_the_clock(tmp_path):
    net = Builder()
    weights = net.normal(16, 8, 1, 3, 3)
    weights[:8, :4] = 0
    model = net.model(net.op("Conv", net.input((8, 2, 5, 6)), weights))
    report = compile_model(tmp_path, model, random_samples(model), "--clock-mhz", 66.7)

    assert report == json.loads((tmp_path / "bundle" / "report.json").read_text())
    assert report["weights"] == {"total": weights.size, "kept": np.count_nonzero(weights)}
    assert report["macs"]["dense"] == weights.size * 2 * 3 * 4
    assert report["macs"]["kept"] == np.count_nonzero(weights) * 2 * 3 * 4
    assert (report["board"], report["clock_mhz"], report["host_steps"]) == ("tiny", 66.7, [])
    predicted = report["predicted"]
    assert predicted["latency_ms"] == pytest.approx(predicted["cycles"] / 66.7e3)
    assert predicted["samples_per_second"] == pytest.approx(1e3 / predicted["latency_ms"])


def test_host_steps_are_listed_and_counted(tmp_path):
    net = Builder()
    # The engine itself makes the first norm's coefficients. The second has too many channels.
    x = net.instance_norm(net.conv(net.input((2, 3, 4, 5)), 5, (1, 3, 3)))
    x = net.conv(net.instance_norm(net.conv(x, 1025, (1, 1, 1))), 4, (1, 1, 1))
    model = net.model(net.op("Softmax", x, axis=1, name="last"))
    report = compile_model(tmp_path, model, random_samples(model))
    checked = voxsmith_json("check", tmp_path / "model.onnx")
    _, counts = run(tmp_path, random_samples(model, 1), "--backend", "rtl")

    for result in [report, checked]:
        assert [step["kind"] for step in result["host_steps"]] == ["normalize"]
        assert [step["name"] for step in result["probability_steps"]] == ["last"]
    on_host = sum(step["latency_ms"] for step in report["host_steps"])
    assert on_host > 0
    for timing in [report["predicted"], counts]:
        assert timing["latency_ms"] == pytest.approx(timing["cycles"] / 1e5 + on_host)


def test_symbolic_axes_take_the_datas_sizes(tmp_path):
    net = Builder()
    model = net.model(net.op("Conv", net.input((1, "d", "h", "w")), net.normal(3, 1, 2, 2, 2)))
    samples = net.normal(4, 3, 4, 5)
    compile_model(tmp_path, model, samples)
    output, _ = run(tmp_path, samples)
    assert relative_error(output, onnxruntime_output(model, samples[:, None])) <= INT8_ERROR


def test_named_inputs_and_chosen_outputs(tmp_path):
    net = Builder()
    slow = net.conv(net.input((3, 2, 4, 5), "slow"), 6, (1, 3, 3))
    fast = net.conv(net.input((2, 2, 4, 5), "fast"), 6, (1, 1, 1))
    total = net.op("Add", slow, fast)
    model = net.model(net.op("Relu", slow), total)
    inputs = {"fast": net.normal(4, 2, 2, 4, 5), "slow": net.normal(4, 3, 2, 4, 5)}
    onnx.save(model, tmp_path / "model.onnx")
    np.savez(tmp_path / "x.npz", **inputs)
    options = ["--board", TINY_BOARD, "--data", "x.npz", "--outputs", total, "-o", "bundle"]
    voxsmith("compile", "model.onnx", *options, cwd=tmp_path)
    voxsmith("run", "bundle", "--input", "x.npz", "-o", "y.npy", cwd=tmp_path)
    expected = onnxruntime_outputs(model, inputs)[total]
    assert relative_error(np.load(tmp_path / "y.npy"), expected) <= INT8_ERROR


def test_bundle_keeps_its_preprocessing_and_warns_of_another_range(tmp_path, example):
    model = onnx.load(example.model)
    pixels = np.random.default_rng(0).integers(256, size=(8, 1, 4, 6, 7), dtype=np.uint8)
    compile_model(tmp_path, model, pixels, "--scale", "1/255", "--mean", "0.5")
    output, _ = run(tmp_path, pixels)
    expected = onnxruntime_output(model, (pixels / 255 - 0.5).astype(np.float32))
    assert relative_error(output, expected) <= INT8_ERROR

    command = ["run", "bundle", "--input", "x.npy", "-o", "y.npy"]
    assert "warning" not in voxsmith(*command, cwd=tmp_path).stderr
    np.save(tmp_path / "x.npy", pixels / 255)
    assert "far from" in voxsmith(*command, cwd=tmp_path).stderr


def test_a_flag_at_its_default_undoes_the_bundles_setting(tmp_path, example):
    pixels = np.random.default_rng(0).integers(256, size=(4, 1, 4, 6, 7), dtype=np.uint8)
    compile_model(tmp_path, onnx.load(example.model), pixels, "--scale", "1/256")
    from_pixels, _ = run(tmp_path, pixels)
    from_scaled, _ = run(tmp_path, pixels / 256, "--scale", "1")
    assert from_scaled.tobytes() == from_pixels.tobytes()


def test_eval_scores_the_test_split(example):
    result = voxsmith_json("eval", example.model, "--data", example.data)
    assert (result["split"], result["samples"], result["accuracy"]) == ("test", 24, 75)
    trained_on = voxsmith_json("eval", example.model, "--data", example.data, "--split", "train")
    assert (trained_on["samples"], trained_on["accuracy"]) == (32, 100)


def test_build_reports_what_the_other_commands_measure(tmp_path, example):
    bundle = tmp_path / "bundle"
    # The guard would stop it: an untrained cut of random weights changes many answers.
    options = ["--ratio", 3, "--epochs", 0, "--accept-loss"]
    report = voxsmith_json("build", *example.sources, *options, "-o", bundle)

    assert [path.name for path in tmp_path.iterdir()] == ["bundle"]
    arrays = map(numpy_helper.to_array, onnx.load(bundle / "pruned.onnx").graph.initializer)
    assert report["weights"]["kept"] == sum(np.count_nonzero(a) for a in arrays if a.ndim > 1)
    assert report["weights"]["total"] / report["weights"]["kept"] >= 3
    accuracy = report["accuracy"]
    for stage, model in [
        ("dense_float", example.model),
        ("pruned_float", bundle / "pruned.onnx"),
        ("int8", bundle),
    ]:
        measured = voxsmith_json("eval", model, "--data", example.data)
        assert accuracy[stage]["accuracy"] == measured["accuracy"]
    assert accuracy["int8"]["change"] == pytest.approx(accuracy["int8"]["accuracy"] - 75)
    for timing, model in [(report, bundle), (report["dense"], example.bundle)]:
        files = [model, "--input", example.x, "-o", tmp_path / "y.npy"]
        counts = voxsmith_json("run", *files, "--backend", "rtl")
        assert timing["simulated"]["cycles"] == pytest.approx(counts["cycles"], rel=0.002)
    assert report["speedup"] > 1.5


def test_test_split_influences_nothing(tmp_path, example):
    arrays = dict(example.arrays)
    arrays["test_images"] = arrays["test_images"][:5] * 1000
    arrays["test_labels"] = np.zeros(5, np.int64)
    np.savez(tmp_path / "other.npz", **arrays)
    sources = [*example.sources[:-1], tmp_path / "other.npz"]

    voxsmith("compile", *sources, "-o", tmp_path / "compiled")
    assert bundle_files(tmp_path / "compiled") == bundle_files(example.bundle)

    built = []
    for inputs in [example.sources, sources]:
        options = ["--ratio", 2, "--epochs", 1, "--verify-samples", 0, "-o", tmp_path / "built"]
        voxsmith("build", *inputs, *options, "--accept-loss")
        files = bundle_files(tmp_path / "built")
        built.append({name: files[name] for name in files if not name.startswith("report.")})
    assert built[0] == built[1]


def test_max_drop_holds_for_the_bundle(tmp_path, example):
    pruned, bundle = tmp_path / "pruned.onnx", tmp_path / "bundle"
    goal = ["--max-drop", 30, "--epochs", 0]
    validation = voxsmith_json("prune", *example.sources, *goal, "-o", pruned)["validation"]
    voxsmith("compile", pruned, *example.sources[1:], "-o", bundle)
    measured = voxsmith_json("eval", bundle, "--data", example.data, "--split", "validation")
    assert validation["int8_score"] == measured["accuracy"] >= 70


def test_dry_run_and_unreachable_target_write_nothing(tmp_path, example):
    output = ["-o", tmp_path / "pruned.onnx"]
    planned = voxsmith("prune", *example.sources, "--ratio", 3, "--dry-run", *output)
    assert "middle" in planned.stdout and "Roof" in planned.stdout
    for command in ["prune", "build"]:
        voxsmith(command, *example.sources, "--target-ms", 1e-4, *output, status=1)
    assert not any(tmp_path.iterdir())
