"""The arithmetic and reordering around the engine. Maps are [C][D][H][W]."""

import math

import numpy as np

from .bundle import Array, HostStep, Port


def _memory_order(port: Port) -> list[int]:
    """The axes C, D, H and W in the order in which the user's layout has them."""
    return sorted(range(4), key=lambda axis: -port.strides[axis])


def from_user_layout(port: Port, sample: Array) -> Array:
    order = _memory_order(port)
    return sample.reshape([port.shape[axis] for axis in order]).transpose(np.argsort(order))


def to_user_layout(port: Port, values: Array) -> Array:
    return values.transpose(_memory_order(port)).reshape(port.dims)


def _channel_terms(port: Port) -> list[Array]:
    return [x.astype(np.float32).reshape(-1, 1, 1, 1) for x in (port.gain, port.offset)]


def quantize(port: Port, values: Array) -> Array:
    gain, offset = _channel_terms(port)
    with np.errstate(over="ignore"):
        steps: Array = np.floor(values * gain + offset + np.float32(0.5))
    return steps.clip(-128, 127).astype(np.int8)


def dequantize(port: Port, steps: Array) -> Array:
    values: Array = (steps.astype(np.float32) - port.zero_point) * np.float32(port.scale)
    if len(port.gain):
        gain, offset = _channel_terms(port)
        values = values * gain + offset
    if port.softmax:
        values = np.exp(values - values.max(axis=0))
        values /= values.sum(axis=0)
    return values


def _placed(port: Port, region: Array) -> Array:
    size = len(port.slots) * math.prod(port.placed_extent)
    data = region[port.placed_offset : port.placed_offset + size].view(np.int8)
    return data.reshape(-1, *port.placed_extent, 8)


def pack(port: Port, steps: Array, region: Array) -> None:
    placed = _placed(port, region)
    placed[...] = port.zero_point
    for slot, (channel, *shifts) in enumerate(port.slots):
        targets, sources = [], []
        for axis, shift in enumerate(shifts):
            stride = port.placed_stride[axis]
            first = max(0, -(shift // stride))
            end = min(port.placed_extent[axis], -((shift - port.shape[axis + 1]) // stride))
            targets.append(slice(first, end))
            sources.append(slice(first * stride + shift, (end - 1) * stride + shift + 1, stride))
        if channel >= 0 and all(target.start < target.stop for target in targets):
            placed[slot // 8, ..., slot % 8][tuple(targets)] = steps[channel][tuple(sources)]


def unpack(port: Port, region: Array) -> Array:
    _, depth, height, width = port.shape
    placed = _placed(port, region)[:, :depth, :height, :width]
    channels = np.array([slot[0] for slot in port.slots])
    by_slot = np.moveaxis(placed, -1, 1).reshape(-1, depth, height, width)
    steps = np.empty(port.shape, np.int8)
    steps[channels[channels >= 0]] = by_slot[channels >= 0]
    return steps


def _round_within(values: Array, limit: Array | float) -> Array:
    rounded: Array = np.fmin(np.fmax(np.floor(values + 0.5), -limit), limit)
    return rounded


def _channel_scales(factor: Array, centre: Array, step: HostStep) -> list[Array]:
    """runtime/c/normalize.c, operation for operation, so that the bits are the same."""
    largest_multiplier, largest_offset_sum = 32767.0, 16777216.0 - 65536
    size = np.maximum(np.abs(factor), np.abs(step.offset) / largest_offset_sum)
    steepest = np.maximum(np.abs(step.slope), 1)
    doubled = 16384.0 * 2.0 ** np.arange(1, 16)
    shift = ((size * steepest)[:, None] * doubled <= largest_multiplier).sum(axis=1)
    divisor = np.ldexp(16384.0, shift.astype(np.int32))
    most = np.maximum(np.floor(largest_multiplier / steepest), 1)
    steps = _round_within(np.floor(size * divisor) + 1, most)
    straight = np.where(factor < 0, -steps, steps)
    sloped = _round_within(straight * step.slope, largest_multiplier)
    bias = _round_within(step.offset * divisor / straight - centre, 2 * largest_offset_sum)
    positive = np.where(factor < 0, sloped, straight)
    negative = np.where(factor < 0, straight, sloped)
    return [bias.astype("<i4"), positive.astype("<i2"), negative.astype("<i2"), shift]


def run_host_step(step: HostStep, scratch: Array, constants: Array) -> None:
    channels = len(step.gain)
    width = channels // step.groups
    partials = scratch[step.sums_offset : step.sums_offset + step.sums_bytes].view("<i8")
    totals = partials.reshape(-1, step.partials, 2, 8).sum(axis=1).transpose(1, 0, 2)
    groups = totals.reshape(2, -1)[:, :channels].reshape(2, step.groups, width).sum(axis=2)
    mean, mean_square = np.repeat(groups, width, axis=1) / float(width * step.positions)
    variance = mean_square - mean * mean
    with np.errstate(divide="ignore", invalid="ignore"):
        reciprocal = np.where(variance > 0, 1 / (127 * np.sqrt(variance + step.epsilon)), 0)
    scales = _channel_scales(step.gain * reciprocal, 127 * (mean + step.zero_point), step)
    *fields, shifts = (np.pad(field, (0, -channels % 8)).reshape(-1, 8) for field in scales)
    lines = np.hstack([field.view(np.uint8) for field in fields])
    headers = shifts[:, 0::2] | shifts[:, 1::2] << 4
    constants[np.add.outer(step.line_offsets, np.arange(64))] = lines
    constants[np.add.outer(step.header_offsets, np.arange(4))] = headers
