"""The preprocessing that a bundle states for arrays, as `voxsmith run` applies it."""

import math

import numpy as np

from .bundle import Array, Port
from .host import from_user_layout


def _port_axes(port: Port) -> str:
    sized = sorted((a for a in range(4) if port.shape[a] > 1), key=lambda a: -port.strides[a])
    letters = "".join("CDHW"[axis] for axis in sized)
    if "C" in letters:
        return letters
    return "C" + letters if port.dims[:1] == [1] else letters + "C"


def _arrange(port: Port, sample: Array, axes: str) -> Array | None:
    if not axes and [n for n in sample.shape if n != 1] == [n for n in port.dims if n != 1]:
        return from_user_layout(port, sample)
    axes = axes or _port_axes(port)
    if sample.ndim == len(axes) - 1:
        axes = axes.replace("C", "")
    if sample.ndim != len(axes):
        return None
    axes += "".join(letter for letter in "CDHW" if letter not in axes)
    sample = sample.reshape(sample.shape + (1,) * (4 - sample.ndim))
    return sample.transpose([axes.index(letter) for letter in "CDHW"])


def _resize_axis(values: Array, axis: int, size: int) -> Array:
    old = values.shape[axis]
    at = ((2 * np.arange(size) + 1) * old / (2 * size) - 0.5).clip(0, old - 1)
    low = at.astype(int)
    fraction = (at - low).astype(np.float32).reshape([-1] + [1] * (3 - axis))
    high = np.minimum(low + 1, old - 1)
    blended: Array = values.take(low, axis) * (1 - fraction) + values.take(high, axis) * fraction
    return blended


def _resize(values: Array, setting: str) -> Array:
    sizes = [int(size) for size in setting.split("x")]
    if len(sizes) == 1:
        sizes = [size * sizes[0] // min(values.shape[2:]) for size in values.shape[2:]]
    wanted = dict(enumerate(sizes, start=4 - len(sizes)))
    for axis in sorted(wanted, key=lambda axis: wanted[axis] > values.shape[axis]):
        values = _resize_axis(values, axis, wanted[axis])
    return values


def _crop(values: Array, shape: list[int]) -> Array:
    for axis in range(1, 4):
        at = np.arange(shape[axis]) + math.trunc((values.shape[axis] - shape[axis]) / 2)
        inside = ((at >= 0) & (at < values.shape[axis])).reshape([-1] + [1] * (3 - axis))
        values = np.where(inside, values.take(at, axis, mode="clip"), np.float32(0))
    return values


def _standardize(values: Array, intensity: str) -> Array:
    rows = values.reshape(len(values), -1).astype(np.float64)
    if intensity == "min-max":
        centre, spread = rows.min(axis=1), np.ptp(rows, axis=1)
    else:
        centre, spread = rows.mean(axis=1), rows.std(axis=1)
    scaled: Array = (rows - centre[:, None]) / np.where(spread > 0, spread, 1)[:, None]
    return scaled.astype(np.float32).reshape(values.shape)


def preprocess(port: Port, sample: Array, settings: dict[str, str]) -> Array:
    """From one stored sample to the float map that the model sees."""
    values = _arrange(port, sample.astype(np.float32), settings.get("axes", ""))
    if values is not None and "resize" in settings:
        values = _resize(values, settings["resize"])
    if values is not None and "crop" in settings:
        values = _crop(values, port.shape)
    if values is None or list(values.shape) != port.shape:
        raise ValueError(
            f"a sample has the shape {sample.shape}, and the input '{port.name}' takes "
            f"{tuple(port.dims)}. Give an array of N samples, as `voxsmith run` takes."
        )
    if not np.isfinite(values).all():
        raise ValueError(f"the input '{port.name}' holds NaN or infinity. Replace those values.")
    if "intensity" in settings:
        values = _standardize(values, settings["intensity"])
    if settings.keys() & {"scale", "mean", "deviation"}:
        scale, mean, deviation = (
            np.array(settings.get(name, default).split(","), np.float32).reshape(-1, 1, 1, 1)
            for name, default in (("scale", "1"), ("mean", "0"), ("deviation", "1"))
        )
        values = (values * scale - mean) / deviation
    return np.asarray(values)
