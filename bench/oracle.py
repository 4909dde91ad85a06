"""The tests' ONNX Runtime oracle and random networks, for the benchmarks."""

import importlib
import sys

from bench.harness import ROOT

sys.path.append(str(ROOT / "tests"))
_networks = importlib.import_module("support.networks")

onnxruntime_output = _networks.onnxruntime_output
random_network = _networks.random_network
random_samples = _networks.random_samples
relative_error = _networks.relative_error
