"""Other people's trained models on real data: does INT8 keep their answers?

VoxNet and MeshNet come from VOXSMITH_DATA, and ResNet-18 and EfficientNet-B0 from the Hugging Face
hub. The scan and the photographs come from Debian packages.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench.harness import SHARED, Targets, scratch, voxsmith
from bench.oracle import onnxruntime_output, quantize_with_onnxruntime, relative_error
from bench.public_data import (
    MESHNET,
    TISSUES,
    conformed_scan,
    debian_package,
    meshnet_tissues,
    photographs,
)

# The colour photographs among the packages' sample images.
SCIKIT_IMAGE = "astronaut chelsea coffee motorcycle_left rocket"
OPENCV = """aero1 aloeL apple baboon board building butterfly fruits home leuvenA messi5 orange
plant squirrel_cls stuff scenetext01 scenetext02 scenetext03 scenetext04 scenetext05"""
# Other scenes, with objects in them: the wallpapers alone are all landscapes and plants.
OPENCV_CALIBRATION = """ela_original licenseplate_motion scenetext06 astra_color boat bus_det
camshift_result cat_det choriginal corridor_fld fusion_mertens handSrc
Background_Subtraction_Tutorial_frame Pyramids_Tutorial_Original_Image
Threshold_Tutorial_Original_Image VideoDemo_RGB_PETS2006"""


def run(model: Path, samples: Any) -> Any:
    folder = scratch("trained_models")
    np.save(folder / "x.npy", samples)
    voxsmith("run", model, "--input", folder / "x.npy", "-o", folder / "y.npy")
    return np.load(folder / "y.npy")


def compile_model(model: Path, calibration: Any, board: str = "pynq-z2") -> Path:
    folder = scratch("trained_models")
    np.save(folder / "calibration.npy", calibration)
    bundle = folder / model.stem
    voxsmith("compile", model, "--board", board, "--data", folder / "calibration.npy", "-o", bundle)
    return bundle


def voxnet(targets: Targets) -> None:
    model = SHARED / "models" / "voxnet40.onnx"
    with np.load(SHARED / "data" / "modelnet10.npz") as data:
        train, test = (data[f"{split}_images"] for split in ("train", "test"))
    test = test.reshape(-1, 1, 32, 32, 32).astype(np.float32)
    answers = run(compile_model(model, train), test).argmax(1)
    agreement = np.mean(answers == onnxruntime_output(model, test).argmax(1))
    targets.at_least(f"VoxNet, agreement on {len(test)} test grids", 100 * agreement, 98, "%")


def meshnet(targets: Targets) -> None:
    scan = conformed_scan()
    # The package has one scan of a whole head, so calibration sees its mirror image.
    # The whole volume needs 538 MB, which only this board has.
    quantized = run(compile_model(MESHNET, scan[:, :, ::-1], "alveo-u50"), scan)[0].argmax(0)
    reference = meshnet_tissues()
    for label, name in enumerate(TISSUES):
        ours, theirs = quantized == label, reference == label
        dice = 2 * np.sum(ours & theirs) / (ours.sum() + theirs.sum())
        targets.at_least(f"MeshNet, Dice of {name} ({theirs.sum() / 1000:.0f} ml)", dice, 0.97)


def classify_photographs(name: str) -> tuple[Any, Any, Any]:
    """The logits of one of timm's networks: in float, in INT8, and by ONNX Runtime's quantiser."""
    from bench.models import import_torchvision

    import_torchvision()
    import timm
    import torch
    from PIL import Image

    network = timm.create_model(name, pretrained=True).eval()
    data: Any = timm.data
    transform = data.create_transform(**data.resolve_model_data_config(network))

    def load(paths: list[Path]) -> Any:
        return np.stack([transform(Image.open(path).convert("RGB")) for path in paths])

    wallpapers = sorted(debian_package("mate-backgrounds").rglob("nature/*.jpg"))
    calibration = load(wallpapers + photographs("opencv-doc", OPENCV_CALIBRATION))
    test = load(photographs("python3-skimage", SCIKIT_IMAGE) + photographs("opencv-doc", OPENCV))
    model = scratch("trained_models") / f"{name}.onnx"
    torch.onnx.export(network, (torch.from_numpy(test[:1]),), model, verbose=False)

    peer = quantize_with_onnxruntime(model, {onnx.load(model).graph.input[0].name: calibration})
    actual = run(compile_model(model, calibration), test)
    return onnxruntime_output(model, test), actual, onnxruntime_output(peer, test)


def answers_kept(logits: Any, expected: Any) -> Any:
    return logits.argmax(1) == expected.argmax(1)


def resnet18(targets: Targets) -> None:
    expected, actual, peer = classify_photographs("resnet18.a1_in1k")
    kept = answers_kept(actual, expected)
    targets.at_most("ResNet-18, INT8 error", relative_error(actual, expected), 0.1)
    targets.at_least("ResNet-18, top-1 answers kept", kept.sum(), len(kept))
    leads = np.diff(np.sort(expected)[:, -2:])[:, 0]
    print("The float logits' leads where the answer changed:", leads[~kept].round(2).tolist())
    print(f"ONNX Runtime's own quantiser keeps {answers_kept(peer, expected).sum()}")


def efficientnet(targets: Targets) -> None:
    """It has X3D's blocks, whose Swishes join channels of very different sizes once trained."""
    expected, actual, peer = classify_photographs("efficientnet_b0.ra_in1k")
    targets.at_most(
        "EfficientNet-B0, INT8 error against that of ONNX Runtime's quantiser",
        relative_error(actual, expected),
        relative_error(peer, expected),
    )
    ours, theirs = (answers_kept(logits, expected).sum() for logits in (actual, peer))
    print(f"Of {len(expected)} answers it keeps {ours}, and ONNX Runtime's quantiser {theirs}")


def main(arguments: list[str]) -> int:
    checks = {check.__name__: check for check in (voxnet, meshnet, resnet18, efficientnet)}
    targets = Targets()
    for name in arguments or checks:
        if name in ("voxnet", "meshnet") and not (SHARED / "models").is_dir():
            print(f"Skipping {name}: there are no models in {SHARED}. Set VOXSMITH_DATA.")
        else:
            checks[name](targets)
    return targets.exit_status()
