"""A long video runs in windows. Each frame here is as bright as its number."""

import csv
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from support.cli import TINY_BOARD, refusal, voxsmith, voxsmith_json
from support.networks import Builder
from support.videos import encode

FRAMES = 4
CLASSES = ['=1+"2"', "a, b", "c", "é"]


def numbered(count):
    return np.broadcast_to(np.arange(count).reshape(-1, 1, 1, 1), (count, 6, 8, 3))


def save_model(path, frames=FRAMES):
    """It gives the brightness of each of its frames."""
    net = Builder()
    grey = net.op("Conv", net.input((3, frames, 6, 8)), np.full((1, 3, 1, 1, 1), 1 / 3))
    means = net.op("Flatten", net.op("ReduceMean", grey, axes=[3, 4]))
    onnx.save(net.model(net.op("MatMul", means, np.eye(frames))), path)
    return path


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model("m.onnx")


def run(model, video, *options):
    rows = voxsmith_json("run", model, "--input", video, "-o", "y.npy", *options)["rows"]
    times = [(row.get("start_s"), row.get("end_s")) for row in rows]
    return np.load("y.npy").round(), times


@pytest.mark.parametrize(
    ("options", "starts"),
    [
        ("", [0, 25, 50, 75, 85]),
        ("--stride 0.6", [0, 15, 30, 45, 60, 75, 85]),
        ("--stride 2", [0, 50, 85]),
        ("--stride 0.0001", range(86)),
    ],
)
def test_windows_reach_the_last_frame(options, starts):
    video = encode("v.mkv", numbered(110))
    seen, times = run("m.onnx", video, "--clip-seconds", 1, *options.split())
    assert_array_equal(seen, [torch.linspace(s, s + 24, FRAMES).long() for s in starts])
    assert_allclose(times, [(start / 25, start / 25 + 1) for start in starts])


def test_windows_follow_the_clock_and_not_the_count():
    """The rate halves after two seconds."""
    slower = "-vf", "setpts='if(lt(N,50),N,2*N-50)/25/TB'", "-fps_mode", "passthrough"
    seen, times = run("m.onnx", encode("v.mkv", numbered(100), *slower), "--clip-seconds", 2)
    assert seen[:, [0, -1]].tolist() == [[0, 49], [50, 74], [75, 99]]
    assert_allclose(times, [(0, 2), (2, 4), (4, 6)], atol=0.03)
    seen, _ = run("m.onnx", encode("v.mkv", numbered(240), rate="30000/1001"), "--clip-seconds", 1)
    assert seen[0, 0] == 0 and seen[-1, -1] == 239 and (seen[1:, 0] <= seen[:-1, -1] + 1).all()


@pytest.mark.parametrize(("name", "rate"), [("v.mkv", 1000), ("v.avi", 960), ("v.mov", 4000)])
@pytest.mark.parametrize("frames", [99, 101])
def test_windows_of_a_high_speed_video(name, rate, frames):
    video = encode(name, numbered(frames), rate=rate)
    seen, _ = run("m.onnx", video, "--clip-seconds", 20 / rate)
    starts = [*range(0, frames - 20, 20), frames - 20]
    assert seen[:, [0, -1]].tolist() == [[start, start + 19] for start in starts]


def test_with_a_frame_step_no_part_is_passed_over():
    video = encode("v.mkv", numbered(30), rate=1)
    seen, times = run("m.onnx", video, "--frame-step", 2)
    assert_array_equal(seen, np.array([0, 8, 16, 22])[:, None] + [1, 3, 5, 7])
    assert times == [(0, 8), (8, 16), (16, 24), (22, 30)]
    seen, times = run("m.onnx", encode("clip.mkv", numbered(30)), "--frame-step", 2)
    assert seen.tolist() == [[12, 14, 16, 18]] and times == [(0.44, 0.76)]


def test_a_model_of_pictures_sees_every_frame():
    seen, _ = run(save_model("m.onnx", frames=1), encode("v.mkv", numbered(9)))
    assert_array_equal(seen.ravel(), range(9))


def test_an_unknown_length_of_clips_is_asked_for():
    video = encode("v.mkv", numbered(30), rate=1)
    assert "--clip-seconds" in refusal("run", "m.onnx", "--input", video, "-o", "y.npy")
    assert len(run("m.onnx", video, "--clip-seconds", 30)[0]) == 1


def test_a_window_is_prepared_as_a_clip_of_its_frames_is():
    net = Builder()
    onnx.save(net.model(net.conv(net.input((3, FRAMES, 6, 8)), 2, (1, 3, 3))), "m.onnx")
    frames = net.rng.integers(0, 256, (30, 20, 32, 3))
    np.save("x.npy", frames.reshape(3, 10, 20, 32, 3))
    flags = "--axes THWC --resize 6x9x13 --antialias on --crop center --intensity z-score".split()
    for name, more in [("x.npy", []), (encode("v.mkv", frames), ["--clip-seconds", 0.4])]:
        voxsmith("run", "m.onnx", "--input", name, "-o", f"{name}.npy", *flags, *more)
    assert_array_equal(np.load("x.npy.npy"), np.load("v.mkv.npy"))


def test_a_bundle_remembers_its_clips_and_their_classes():
    for name, count in zip(CLASSES, (24, 25, 25, 90), strict=True):
        encode(f"set/train/{name}/0.mkv", numbered(count) * 2)
    for name in ("0", "1", "2", "3", "4"):
        encode(f"set/test/c/{name}.mkv", numbered(200))
    voxsmith("compile", "m.onnx", "--board", TINY_BOARD, "--data", "set", "-o", "bundle")

    # A flash in each window, at the frame that makes it the window's class.
    frames = np.zeros_like(numbered(100))
    frames[[0, 25 + 8, 50 + 16, 75 + 24]] = 150
    encode("videos/long.mkv", frames)
    shutil.copy("set/train/c/0.mkv", "videos/short.mkv")
    voxsmith("run", "bundle", "--input", "videos", "-o", "y.csv")
    with open("y.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [Path(row["file"]).stem for row in rows] == ["long"] * 4 + ["short"]
    assert [row["name"] for row in rows] == ["'" + CLASSES[0], *CLASSES[1:], CLASSES[3]]
    assert [float(row["end_s"]) for row in rows] == [1, 2, 3, 4, 1]
    assert_allclose([float(row["score"]) for row in rows], [150] * 4 + [48], atol=2)

    np.save("x.npy", numbered(25).transpose(3, 0, 1, 2)[None] * 2)
    assert_array_equal(run("bundle", "x.npy")[0], run("bundle", "videos/short.mkv")[0])


def test_top_five_accuracy():
    net = Builder()
    onnx.save(net.model(net.dense(net.input((5,)), 9)), "m.onnx")
    np.savez("d.npz", images=net.normal(40, 5), labels=(labels := net.rng.integers(0, 9, 40)))
    voxsmith("run", "m.onnx", "--input", "d.npz", "-o", "y.npy")
    best = torch.from_numpy(np.load("y.npy")).topk(5).indices.numpy()
    wanted = 100 * (best == labels[:, None]).any(axis=1).mean()
    assert voxsmith_json("eval", "m.onnx", "--data", "d.npz")["top5_accuracy"] == pytest.approx(
        wanted
    )


def test_several_clips_and_crops_of_each_video():
    rng = np.random.default_rng(0)
    videos = rng.integers(0, 9, (12, 20, 1, 14, 1)) + np.zeros((6, 1, 3), int)
    labels = np.arange(12) % FRAMES
    for index, (frames, label) in enumerate(zip(videos, labels, strict=True)):
        encode(f"set/{label}/{index}.mkv", frames)
    views = [
        videos[:, first + 1 : first + 8 : 2, :, left : left + 8].mean((2, 3, 4))
        for first in (0, 6, 12)
        for left in (0, 3, 6)
    ]
    answers = torch.tensor(np.array(views)).softmax(-1).mean(0).argmax(-1).numpy()
    flags = "--frame-step 2 --crop center --clips 3 --crops 3".split()
    result = voxsmith_json("eval", "m.onnx", "--data", "set", *flags)
    counted = {(cell["label"], cell["answer"]): cell["samples"] for cell in result["confusion"]}
    assert counted == Counter(zip(labels, answers, strict=True)) and result["views"] == 9
    assert "--frame-step" in refusal("eval", "m.onnx", "--data", "set", *flags[2:])


def test_the_report_has_a_confusion_matrix_with_the_names_of_the_classes():
    Path("names.txt").write_bytes("\ufeff<b>\r\nb\r\nc\r\né\r\n\r\n".encode())
    labels = np.arange(16) % FRAMES
    clips = np.eye(FRAMES)[np.minimum(labels, 2)][:, None, :, None, None] + np.zeros((3, 1, 6, 8))
    np.savez("d.npz", images=clips, labels=labels)
    arguments = "m.onnx", "--board", TINY_BOARD, "--data", "d.npz", "-o", "bundle"
    report = voxsmith_json("build", *arguments, "--class-names", "names.txt")
    assert report["class_names"] == ["<b>", "b", "c", "é"]
    assert {"label": 3, "answer": 2, "samples": 4} in report["accuracy"]["int8"]["confusion"]
    page = Path("bundle/report.html").read_text()
    assert "0 &lt;b&gt;" in page and "<td>3 é</td><td>.</td><td>.</td><td>4</td>" in page
    Path("names.txt").write_text("a\nb\n")
    assert "2 names for 4" in refusal("compile", *arguments, "--class-names", "names.txt")


@pytest.mark.parametrize("options", ["--clip-seconds 1 --stride 0.6", "--frame-step 3 --stride 2"])
def test_a_pipe_gives_the_rows_of_the_file(options):
    video = encode("v.mkv", numbered(110))
    seen, times = run("m.onnx", video, *options.split())
    with subprocess.Popen(["cat", video], stdout=subprocess.PIPE) as source:
        arguments = "run", "m.onnx", "--input", "-", "-o", "piped.npy", *options.split()
        rows = voxsmith_json(*arguments, stdin=source.stdout)["rows"]
    assert_array_equal(np.load("piped.npy").round(), seen)
    assert [(row["start_s"], row["end_s"]) for row in rows] == times
    assert "standard input" in refusal(*arguments, input="not a video")


def test_the_end_to_end_time_counts_the_frames_as_they_are_stored():
    def predicted(costs, *options):
        zeros = dict.fromkeys(["step_us", "resize_ns", "pack_ns", "unpack_ns"], 0)
        lines = [f"{key} = {value}" for key, value in (zeros | costs).items()]
        Path("board.toml").write_text("\n".join(['base = "pynq-z2"', "[host]", *lines]))
        sources = "m.onnx", "--board", "board.toml", "--data", video, "--resize", 6
        return voxsmith_json("compile", *sources, "-o", "bundle", *options)["predicted"]

    video = encode("v.mkv", np.random.default_rng(0).integers(0, 256, (9, 60, 80, 3)))
    free = predicted({})
    assert free["end_to_end_ms"] == free["latency_ms"] and free["limited_by"] == "engine"
    assert free["sustained_samples_per_second"] == free["samples_per_second"]

    # Without antialiasing, each value is made from four.
    slow = predicted({"step_us": 100, "resize_ns": 1000})
    own = 0.1 + 1e-3 * 4 * FRAMES * 3 * 6 * 8
    assert slow["end_to_end_ms"] == pytest.approx(slow["latency_ms"] + own)
    assert slow["sustained_samples_per_second"] == pytest.approx(1000 / own)
    assert slow["limited_by"] == "processor" and slow["processor"]["basis"] == "assumed"
    assert "frames of 80x60" in Path("bundle/report.html").read_text()
    # With it, each stored value counts towards two rows.
    large = predicted({"resize_ns": 1000}, "--antialias", "on", "--frame-size", "800x600")
    assert large["processor"]["frame_ms"] == pytest.approx(1e-3 * 2 * 3 * 600 * 800)
