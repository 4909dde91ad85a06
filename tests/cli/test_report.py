"""report.html, read as a browser's parser would."""

import re
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest

from support.cli import TINY_BOARD, refusal, voxsmith_json
from support.networks import Builder, onnxruntime_output, random_samples

DEVICE = """
name = "Slow <chip>"
arithmetic = "FP32"
value_bytes = 4
peak_gmac_per_s = 0.001
memory_gb_per_s = 1000
memory = "some"
on_chip = "none"
source = "Made up"
"""


class Page(HTMLParser):
    def __init__(self, bundle):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed((bundle / "report.html").read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.text += text + " "


def test_names_stay_text_and_the_page_needs_nothing_else(tmp_path):
    name = "<script>alert(\"{{style}}\")</script> & 'é'"
    net = Builder()
    model = net.model(net.conv(net.input((8, 2, 5, 6)), 16, (1, 3, 3), keep=0.5, name=name))
    onnx.save(model, tmp_path / "<img>.onnx")
    np.save(tmp_path / "x.npy", random_samples(model))
    sources = [tmp_path / "<img>.onnx", "--board", TINY_BOARD, "--data", tmp_path / "x.npy"]
    report = voxsmith_json("compile", *sources, "-o", tmp_path / "bundle")

    page = Page(tmp_path / "bundle")
    assert report["layers"][0]["name"] == name
    assert name in page.text and "<img>.onnx" in page.text
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert not {"src", "href"} & {attribute for attribute, _ in page.attributes}
    values = " ".join(str(value) for _, value in page.attributes)
    assert not re.search(r"\b(nan|inf)\b", values + page.text)


def test_page_shows_the_reports_figures(tmp_path, example):
    (tmp_path / "slow.toml").write_text(DEVICE)
    options = ["--ratio", 3, "--epochs", 0, "--accept-loss"]
    options += ["--baseline", "--device", tmp_path / "slow.toml"]
    report = voxsmith_json("build", *example.sources, *options, "-o", tmp_path / "bundle")
    page = Page(tmp_path / "bundle")

    for model in [report, report["dense"]]:
        assert f"{model['simulated']['cycles']:,}" in page.text
        assert f"{model['predicted']['compute_bound_cycles']:,}" in page.text
    assert f"{report['accuracy']['int8']['accuracy']:.2f}%" in page.text
    assert all(sentence in page.text for sentence in report["advice"])
    convolutions = [layer for layer in report["layers"] if layer["macs"]["executed"] > 0]
    assert page.tags.count("circle") == 2 * len(convolutions)
    assert report["baselines"][0]["device"] in page.text
    bound = re.search(r"Dense model +bound +\S+ ms +(\S+) ms", page.text)
    assert float(bound[1].replace(",", "")) == pytest.approx(
        report["macs"]["dense"] / 1e3, rel=0.01
    )


def test_a_segmentation_has_an_interval_on_its_dice(tmp_path):
    net = Builder()
    model = net.model(net.conv(net.conv(net.input((8, 2, 5, 6)), 16, (1, 3, 3)), 3, (1, 1, 1)))
    onnx.save(model, tmp_path / "model.onnx")
    samples = random_samples(model, 2)
    labels = onnxruntime_output(model, samples).argmax(axis=1)
    np.savez(tmp_path / "x.npz", train_images=samples, test_images=samples, test_labels=labels)
    sources = [tmp_path / "model.onnx", "--board", TINY_BOARD, "--data", tmp_path / "x.npz"]
    options = ["--ratio", 2, "--epochs", 0, "--verify-samples", 0, "-o", tmp_path / "bundle"]
    stage = voxsmith_json("build", *sources, *options)["accuracy"]["int8"]

    # The dense model's Dice is 1, and of two cases each lies one standard error from the mean.
    change, half_width = stage["dice_change"], stage["dice_change_half_width"]
    assert change == pytest.approx(stage["dice"]["mean"] - 1)
    assert half_width == pytest.approx(12.706 * (stage["dice"]["mean"] - stage["dice"]["worst"]))
    assert f"{change:+.4f} +/- {half_width:.4f}" in Page(tmp_path / "bundle").text


def test_a_classifier_has_an_interval_on_its_auc(tmp_path, example):
    # An interval takes two samples of each class.
    np.savez(tmp_path / "x.npz", **example.arrays | {"test_labels": np.arange(24) % 4})
    sources = [example.model, "--board", TINY_BOARD, "--data", tmp_path / "x.npz"]
    options = ["--ratio", 3, "--epochs", 0, "--verify-samples", 0, "-o", tmp_path / "bundle"]
    accuracy = voxsmith_json("build", *sources, *options)["accuracy"]

    change, half_width = accuracy["int8"]["auc_change"], accuracy["int8"]["auc_change_half_width"]
    assert change == pytest.approx(accuracy["int8"]["auc"] - accuracy["dense_float"]["auc"])
    assert f"{change:+.4f} +/- {half_width:.4f}" in Page(tmp_path / "bundle").text


def test_bad_device_file(tmp_path, example):
    (tmp_path / "slow.toml").write_text(DEVICE.replace("0.001", "0"))
    arguments = ["compile", *example.sources, "-o", tmp_path / "bundle", "--device"]
    assert "peak_gmac_per_s" in refusal(*arguments, tmp_path / "slow.toml")
    assert "tesla-t4" in refusal(*arguments, "telsa-t4")
    assert "tesla-t4" in refusal(*arguments, "x" * 300)
    for text, encoding, cause in [
        ("[=\n", "utf-8", "line 1 is not TOML"),
        ("name = é\n", "utf-8", "line 1 is not TOML"),
        (DEVICE, "utf-16", "save the file as UTF-8"),
    ]:
        (tmp_path / "typed.toml").write_text(text, encoding)
        assert cause in refusal(*arguments, tmp_path / "typed.toml")


@pytest.mark.parametrize("kernel, cause", [(3, "of the drain"), (9, "at a time")])
def test_advice_tells_the_drain_from_empty_blocks(tmp_path, kernel, cause):
    net = Builder()
    model = net.model(net.conv(net.input((1, 9, 12, 12)), 9, (kernel, kernel, 1)))
    onnx.save(model, tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", random_samples(model))
    sources = [tmp_path / "model.onnx", "--board", TINY_BOARD, "--data", tmp_path / "x.npy"]
    advice = voxsmith_json("compile", *sources, "-o", tmp_path / "bundle")["advice"]
    assert [cause in sentence for sentence in advice if "fills only" in sentence] == [True]
