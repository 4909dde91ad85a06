"""The tests' ONNX Runtime oracle and random networks, and that runtime's own quantiser."""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from onnxruntime.quantization import quantize_static

from bench.harness import ROOT, scratch

sys.path.append(str(ROOT / "tests"))
_networks = importlib.import_module("support.networks")

onnxruntime_output = _networks.onnxruntime_output
random_network = _networks.random_network
random_samples = _networks.random_samples
relative_error = _networks.relative_error


def quantize_with_onnxruntime(model: Path, calibration: dict[str, Any]) -> Path:
    count = len(next(iter(calibration.values())))
    batches = ({key: array[[i]] for key, array in calibration.items()} for i in range(count))
    reader = SimpleNamespace(get_next=lambda: next(batches, None))
    quantized = scratch("oracle") / "peer.onnx"
    quantize_static(model, quantized, reader, per_channel=True)
    return quantized
