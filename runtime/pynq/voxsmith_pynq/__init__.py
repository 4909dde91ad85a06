"""Runs Voxsmith bundles on a PYNQ board. It needs only numpy and pynq.

engine = Engine("voxsmith.bit")
model = engine.load("bundle")
model.self_test()
scores = model.run(samples)
"""

from .bundle import BundleError
from .engine import Engine, EngineError, MemorySpeed, Model

__all__ = ["BundleError", "Engine", "EngineError", "MemorySpeed", "Model"]
