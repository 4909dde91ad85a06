"""Accuracy and RTL speed after pruning with default settings, beside four simpler ways.

Arguments name the rows to run; with none, all run. Each run's result is kept in
build/bench/accuracy until the program changes, and an interrupted run resumes from its checkpoint.
"""

import functools
import hashlib
import json
import shutil
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench import hippocampus, hippocampus_variants, reference_variants, small_networks
from bench.harness import SHARED, Targets, data_file, scratch, timed_voxsmith, voxsmith
from bench.public_data import write_brain_slabs

Files = tuple[Path, Path]  # A model and its data.


def voxels() -> Files:
    return SHARED / "models/modelnet10_c3d.onnx", SHARED / "data/modelnet10.npz"


def videos() -> Files:
    return SHARED / "models/utd_r2plus1d.onnx", SHARED / "data/utd_mhad_depth.npz"


def images() -> Files:
    return SHARED / "models/cifar10_vgg.onnx", data_file("cifar10.npz")


def hippocampi() -> Files:
    return hippocampus.MODEL, hippocampus.DATA


def trained(train: Callable[..., None], data: Path, *settings: float) -> Files:
    """A model that is trained here, once."""
    name = "-".join(map(str, [train.__name__, *settings]))
    model = scratch("accuracy") / f"{name}.onnx"
    if not model.exists():
        torch.manual_seed(0)
        train(data, model, *settings)
    return model, data


@dataclass(frozen=True)
class Row:
    files: Callable[[], Files]
    options: str = "--ratio 4.5"
    seeds: int = 1
    metric: str = "accuracy"
    most_loss: float | None = None  # Rows without one are there for comparison.
    least_speedup: float = 1.6
    most_minutes: float = 20
    most_ms: float | None = None
    board: str = "pynq-z2"
    preprocessing: str = ""
    # Its test split is too small to resolve most_loss, so it misses only if a paired interval does.
    by_interval: bool = False


def vessels() -> Files:
    return trained(small_networks.vessel_network, SHARED / "data/vesselmnist3d.npz")


def brains() -> Files:
    data = scratch("accuracy") / "brain_slabs"
    if not data.exists():
        write_brain_slabs(data)
    return trained(small_networks.brain_unet, data)


def fourth_subject() -> Files:
    """For choosing settings: the video training split alone, with one subject as its test split."""
    data = scratch("accuracy") / "fourth_subject.npz"
    if not data.exists():
        with np.load(videos()[1]) as arrays:
            clips, labels = arrays["train_images"], arrays["train_labels"]
        # Each action's clips lie together, and end with the fourth subject's four.
        held_out = labels != np.roll(labels, -4)
        np.savez(
            data,
            train_images=clips[~held_out],
            train_labels=labels[~held_out],
            test_images=clips[held_out],
            test_labels=labels[held_out],
        )
    return trained(reference_variants.three_subject_video_network, data)


def plain_videos() -> Files:
    return trained(small_networks.plain_video_network, videos()[1])


def separable_voxels() -> Files:
    return trained(small_networks.separable_voxel_network, voxels()[1])


def rival(train: Callable[..., None], reference: Row, *settings: float) -> Row:
    """The reference's task, done by a model that Voxsmith only compiles."""
    return Row(
        lambda: trained(train, reference.files()[1], *settings),
        options="",
        metric=reference.metric,
        board=reference.board,
        preprocessing=reference.preprocessing,
    )


WIDTHS = {"half": 0.5, "quarter": 0.25}
ROWS = {
    "voxel": Row(voxels, seeds=3, most_loss=0.5, least_speedup=2.6, most_ms=0.45),
    "video": Row(videos, seeds=3, most_loss=0.5, most_ms=0.47),
    "voxel-target": Row(voxels, "--target-ms 0.22", seeds=3, most_loss=0.5, most_ms=0.22),
    "video-target": Row(videos, "--target-ms 0.40", seeds=3, most_loss=0.5, most_ms=0.40),
    "hippocampus": Row(
        hippocampi,
        preprocessing="--intensity z-score",
        metric="dice",
        most_loss=0.005,
        least_speedup=2.5,
        most_minutes=15,
        board="kv260",
    ),
    # Just under the time of the fastest of the simpler ways.
    "voxel-matched": Row(voxels, "--target-ms 0.20"),
    "hippocampus-matched": Row(
        hippocampi,
        "--target-ms 3",
        preprocessing="--intensity z-score",
        metric="dice",
        board="kv260",
    ),
    "voxel-8x": Row(voxels, "--ratio 8", most_loss=0.5, least_speedup=2.6),
    "vessel": Row(vessels, metric="auc", most_loss=0.01),
    "vgg": Row(images, most_loss=0.5, most_minutes=60),
    "brain": Row(brains, metric="dice", most_loss=0.01, least_speedup=1),
    "plain": Row(plain_videos, seeds=3, most_loss=0.5, by_interval=True),
    "separable": Row(separable_voxels, most_loss=0.5),
    "gradual": Row(fourth_subject, seeds=3),
    "admm": Row(fourth_subject, "--ratio 4.5 --method admm", seeds=3),
    "voxel-untrained": Row(voxels, "--ratio 4.5 --epochs 0"),
    "voxel-uniform": Row(voxels, "--ratio 4.5 --allocation uniform"),
    "voxel-uniform-untrained": Row(voxels, "--ratio 4.5 --allocation uniform --epochs 0"),
    "voxel-unstructured": rival(reference_variants.unstructured_voxel_network, Row(voxels)),
    "video-8x": Row(videos, "--ratio 8"),
    "video-untrained": Row(videos, "--ratio 4.5 --epochs 0"),
    "video-uniform": Row(videos, "--ratio 4.5 --allocation uniform"),
    "video-unstructured": rival(reference_variants.unstructured_video_network, Row(videos)),
}
FEWER_CHANNELS = {
    ("voxel", "channels"): reference_variants.channel_pruned_voxel_network,
    ("voxel", "narrow"): reference_variants.narrow_voxel_network,
    ("video", "channels"): reference_variants.channel_pruned_video_network,
    ("video", "narrow"): reference_variants.narrow_video_network,
    ("hippocampus", "channels"): hippocampus_variants.channel_pruned_unet,
    ("hippocampus", "narrow"): hippocampus_variants.narrow_unet,
}
ROWS |= {
    f"{model}-{way}-{width}": rival(train, ROWS[model], share)
    for (model, way), train in FEWER_CHANNELS.items()
    for width, share in WIDTHS.items()
}


@functools.cache
def results_folder() -> Path:
    """One for each build of the program, so that no result outlives the code that gave it."""
    program = Path(shutil.which("voxsmith") or "voxsmith")
    trainer = program.parent.parent / "lib/libvoxsmith_train.so"
    digest = hashlib.sha256(program.read_bytes() + trainer.read_bytes()).hexdigest()
    return scratch(f"accuracy/{digest[:12]}")


def build(name: str, row: Row, seed: int) -> Any:
    saved = results_folder() / f"{name}-{seed}.json"
    if not saved.exists():
        model, data = row.files()
        options = [*row.options.split(), "--seed", seed] if row.options else []
        options += row.preprocessing.split()
        # The simpler ways may ruin the model. The defaults must pass the guard.
        options += ["--accept-loss"] if row.most_loss is None else []
        outcome = timed_voxsmith(
            "build",
            model,
            "--board",
            row.board,
            "--data",
            data,
            *options,
            "-o",
            saved.with_suffix(""),
        )
        saved.write_text(json.dumps(outcome.json | {"cpu_seconds": outcome.cpu_seconds}))
    return json.loads(saved.read_text())


def score(run: Any, stage: str, metric: str) -> float:
    figure = run["accuracy"][stage][metric]
    return float(figure["mean"] if metric == "dice" else figure)


def paired_half_width(name: str, row: Row) -> float:
    """At 95%, in points, for the mean of all seeds' bundles against the dense model."""
    model, data = row.files()
    samples, scores = results_folder() / "x.npy", results_folder() / "y.npy"
    with np.load(data) as arrays:
        np.save(samples, arrays["test_images"])
        labels = arrays["test_labels"].ravel()

    def is_right(runnable: Path) -> Any:
        voxsmith("run", runnable, "--input", samples, "-o", scores)
        return np.load(scores).argmax(1) == labels

    bundles = [results_folder() / f"{name}-{seed}" for seed in range(row.seeds)]
    changes = np.mean([is_right(bundle) for bundle in bundles], axis=0) - is_right(model)
    return float(100 * 1.96 * changes.std(ddof=1) / np.sqrt(len(labels)))


def report(name: str, row: Row, runs: list[Any], targets: Targets) -> None:
    scores = [score(run, "int8", row.metric) for run in runs]
    cycles = max(run["simulated"]["cycles"] for run in runs)
    kept = max(run["weights"]["kept"] for run in runs)
    listed = ", ".join(f"{score:.4g}" for score in scores)
    print(f"{name}: INT8 {row.metric} {listed}; {cycles} RTL cycles")
    print(f"{name}: {kept} of {runs[0]['weights']['total']} weights are in blocks that are kept")
    if row.most_loss is None:
        return
    loss = score(runs[0], "dense_float", row.metric) - statistics.mean(scores)
    speedup = runs[0]["dense"]["simulated"]["cycles"] / cycles
    minutes = max(run["cpu_seconds"] for run in runs) / 60
    if row.by_interval:
        half_width = paired_half_width(name, row)
        label = f"{name}, accuracy lost beyond doubt, of {loss:.2f} +/- {half_width:.2f}"
        targets.at_most(label, loss - half_width, row.most_loss)
    else:
        targets.at_most(f"{name}, {row.metric} lost", loss, row.most_loss)
    targets.at_least(f"{name}, speed-up on the RTL", speedup, row.least_speedup, "x")
    if row.most_ms:
        latency_ms = max(run["simulated"]["latency_ms"] for run in runs)
        targets.at_most(f"{name}, latency on the RTL", latency_ms, row.most_ms, " ms")
    targets.at_most(f"{name}, CPU time of a run", minutes, row.most_minutes, " min")


def main(arguments: list[str]) -> int:
    if unknown := set(arguments) - set(ROWS):
        print(f"no such row: {', '.join(unknown)}. The rows are {', '.join(ROWS)}", file=sys.stderr)
        return 2
    rows = {name: ROWS[name] for name in arguments or ROWS}
    runs: dict[str, list[Any]] = {name: [] for name in rows}
    # Seed by seed, so that a run cut short has the first seed of as many rows as it can.
    for seed in range(max(row.seeds for row in rows.values())):
        for name, row in rows.items():
            if seed < row.seeds:
                runs[name].append(build(name, row, seed))
    targets = Targets()
    for name, row in rows.items():
        report(name, row, runs[name], targets)
    return targets.exit_status()
