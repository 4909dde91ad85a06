"""The tests' ONNX Runtime oracle, for the benchmarks."""

import importlib
import sys

from bench.harness import ROOT

sys.path.append(str(ROOT / "tests"))
_networks = importlib.import_module("support.networks")

onnxruntime_output = _networks.onnxruntime_output
relative_error = _networks.relative_error
