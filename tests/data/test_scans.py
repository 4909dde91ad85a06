import nibabel
import numpy as np
import pytest
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform
from numpy.testing import assert_allclose, assert_array_equal

# Oblique and anisotropic, with axes that run to posterior, superior and left.
AFFINE = np.array([[0, 0.1, -3, 10], [-1, 0, 0, 20], [0, 2, 0.1, -5], [0, 0, 0, 1]])


def oriented(image, codes):
    return image.as_reoriented(ornt_transform(io_orientation(image.affine), axcodes2ornt(codes)))


def segmenter(shape, channels=1, classes=3):
    size = "x".join(map(str, shape))
    return f"CDHW:{channels}x{size},CDHW:{classes}x{size}"


@pytest.mark.parametrize(("name", "byte_order"), [("scan.nii", ">"), ("scan.nii.gz", "<")])
def test_slope_intercept_and_orientation_are_applied_once(probe, rng, tmp_path, name, byte_order):
    header = nibabel.Nifti1Header(endianness=byte_order)
    header.set_data_dtype(np.int16)
    nibabel.Nifti1Image(rng.normal(500, 100, (4, 5, 6, 2)), AFFINE, header).to_filename(
        tmp_path / name
    )
    image = nibabel.load(tmp_path / name)
    assert image.dataobj.slope != 1 and image.dataobj.inter != 0
    for codes in ["", "RAS", "LPI", "SAR", "ILP"]:
        wanted = np.moveaxis((oriented(image, codes) if codes else image).get_fdata(), 3, 0)
        settings = [f"orientation={codes}"] if codes else []
        got = probe.dump(tmp_path / name, segmenter(wanted.shape[1:], 2), *settings)
        assert_allclose(got["train0"][0], wanted, rtol=1e-6)


@pytest.mark.parametrize(
    ("image_name", "mask_name"),
    [
        ("images/a.nii.gz", "labels/a.nii"),
        ("imagesTr/a_0000.nii.gz", "labelsTr/a.nii.gz"),
        ("a.nii", "a_seg.nii.gz"),
    ],
)
def test_masks_are_paired_and_turned_like_their_scans(probe, rng, tmp_path, image_name, mask_name):
    classes = rng.integers(0, 3, (4, 5, 6), np.uint8)
    for name in (image_name, mask_name):
        (tmp_path / name).parent.mkdir(exist_ok=True)
    nibabel.Nifti1Image(np.float32(classes) * 10, AFFINE).to_filename(tmp_path / image_name)
    oriented(nibabel.Nifti1Image(classes, AFFINE), "RAS").to_filename(tmp_path / mask_name)
    got = probe.dump(tmp_path, segmenter((4, 5, 6)))
    assert_array_equal(got["train0"][0, 0], classes * 10)
    assert_array_equal(got["train_labels"][0], classes.ravel())

    nibabel.Nifti1Image(classes, AFFINE @ np.diag([2, 1, 1, 1])).to_filename(tmp_path / mask_name)
    assert "spacings" in probe.refusal(tmp_path, segmenter((4, 5, 6)))


@pytest.mark.parametrize(
    ("window", "settings"),
    [
        ((3, 8, 4), ["orientation=RAS"]),
        ((9, 9, 9), ["orientation=LPI", "crop=center"]),
        ((8, 10, 12), ["resize=8x10x12"]),
    ],
)
def test_a_mask_keeps_the_scans_geometry(probe, rng, tmp_path, window, settings):
    scores = rng.normal(size=(4, 5, 6, 3)).astype(np.float32)
    if "resize" in settings[0]:
        scores = np.eye(3, dtype=np.float32)[np.indices((4, 5, 6))[2] // 2]
    image = nibabel.Nifti1Image(scores, AFFINE)
    image.set_qform(np.diag([-1, 2, 3, 1]), code=1)
    image.header.set_xyzt_units("mm")
    image.to_filename(tmp_path / "scan.nii.gz")
    for name in ("mask.nii", "mask.nii.gz"):
        probe.call(
            "run", tmp_path / "scan.nii.gz", tmp_path / name, segmenter(window, 3), *settings
        )
        mask = nibabel.load(tmp_path / name)
        assert_array_equal(np.asarray(mask.dataobj), np.uint8(scores.argmax(axis=3)), strict=True)
        for form in ("get_sform", "get_qform"):
            assert_allclose(getattr(mask, form)(), getattr(image, form)(), atol=1e-6)
        assert mask.header.get_xyzt_units()[0] == "mm"


def test_bad_scans_are_refused_by_name(probe, rng, tmp_path):
    values = rng.random((4, 5, 6), np.float32)
    nibabel.Nifti1Image(values, AFFINE).to_filename(tmp_path / "good.nii.gz")
    plain, packed = (
        nibabel.Nifti1Image(values, AFFINE).to_bytes(),
        (tmp_path / "good.nii.gz").read_bytes(),
    )
    values[1, 2, 3] = np.nan
    for name, data, words in [
        ("nan.nii", nibabel.Nifti1Image(values, AFFINE).to_bytes(), "NaN"),
        ("two.nii", nibabel.Nifti2Image(values, AFFINE).to_bytes(), "NIfTI-2"),
        ("complex.nii", nibabel.Nifti1Image(np.complex64(values), AFFINE).to_bytes(), "COMPLEX64"),
        ("short.nii", plain[:-1], "truncated"),
        ("short.nii.gz", packed[:-40], "truncated"),
        ("sum.nii.gz", packed[:-8] + bytes(4) + packed[-4:], "damaged"),
        ("huge.nii", plain[:42] + b"\xff\x7f" * 3 + plain[48:], "limit"),
        ("text.nii", b"hello" * 100, "not a NIfTI"),
    ]:
        (tmp_path / name).write_bytes(data)
        message = probe.refusal(tmp_path / name, segmenter((4, 5, 6)))
        assert name in message and words in message
