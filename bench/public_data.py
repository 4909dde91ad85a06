"""Scans and photographs from Debian packages, which are unpacked but not installed."""

import subprocess
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from bench.harness import SHARED, scratch
from bench.oracle import onnxruntime_output

MESHNET = SHARED / "models" / "meshnet_brain.onnx"
TISSUES = ["background", "white matter", "grey matter"]


def debian_package(name: str) -> Path:
    packages = scratch("packages")
    if not (packages / name).exists():
        if not any(packages.glob(f"{name}_*.deb")):
            subprocess.run(["apt-get", "download", name], cwd=packages, check=True)
        archive = next(packages.glob(f"{name}_*.deb"))
        subprocess.run(["dpkg", "--extract", archive, packages / name], check=True)
    return packages / name


def photographs(package: str, names: str) -> list[Path]:
    images = [
        path for path in debian_package(package).rglob("*") if path.suffix in (".jpg", ".png")
    ]
    return [min(path for path in images if path.stem == name) for name in names.split()]


def conformed_scan() -> Any:
    """Colin 27 as MeshNet takes it: 256 voxels of 1 mm each way, in LIA order, from 0 to 1."""
    image: Any = nibabel.load(next(debian_package("mricron-data").rglob("ch2.nii.gz")))
    orientations = nibabel.orientations
    turn = orientations.ornt_transform(  # type: ignore[no-untyped-call]
        orientations.io_orientation(image.affine),  # type: ignore[no-untyped-call]
        orientations.axcodes2ornt("LIA"),  # type: ignore[no-untyped-call]
    )
    scan = image.as_reoriented(turn).get_fdata(dtype=np.float32)
    scan = np.pad(scan, [((256 - size) // 2, (257 - size) // 2) for size in scan.shape])
    return (scan / scan.max())[None, None]


def meshnet_tissues() -> Any:
    """The class of each voxel of the conformed scan, from the float MeshNet in ONNX Runtime."""
    saved = scratch("packages") / "meshnet_tissues.npy"
    if not saved.exists():
        np.save(saved, onnxruntime_output(MESHNET, conformed_scan())[0].argmax(0).astype(np.uint8))
    return np.load(saved)


def write_brain_slabs(folder: Path) -> None:
    """Model-labelled coronal slabs of the brain, as NIfTI pairs.

    The test slab lies between the two that train, with a gap on each side. Coronal cuts keep a
    region and its mirror image in the same split.
    """
    test_thickness, gap = 32, 4
    tissues = meshnet_tissues()
    brain = tuple(slice(along.min(), along.max() + 1) for along in np.nonzero(tissues))
    volumes = {"images": conformed_scan()[0, 0][brain], "labels": tissues[brain]}
    start = (volumes["labels"].shape[2] - test_thickness) // 2
    slabs = {
        ("train", "back"): slice(0, start - gap),
        ("test", "middle"): slice(start, start + test_thickness),
        ("train", "front"): slice(start + test_thickness + gap, None),
    }
    for (split, name), slab in slabs.items():
        for kind, volume in volumes.items():
            (folder / split / kind).mkdir(parents=True, exist_ok=True)
            image = nibabel.Nifti1Image(volume[..., slab], np.eye(4))  # type: ignore[no-untyped-call]
            nibabel.save(image, folder / split / kind / f"{name}.nii.gz")
