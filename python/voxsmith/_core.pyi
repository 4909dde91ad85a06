from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from voxsmith._arguments import Floats, Listener

version: str
temperature: float
feature_weight: float

class InputError(ValueError): ...
class CheckFailure(RuntimeError): ...

class Model:
    def __init__(
        self, path: str, shapes: dict[str, list[int]], outputs: list[str], state: dict[str, str], /
    ) -> None: ...

class Data:
    def __init__(
        self,
        path: str,
        splits: dict[str, tuple[list[Floats], Floats | None]],
        preprocessing: dict[str, str],
        /,
    ) -> None: ...

class Board:
    def __init__(self, name: str, clock_mhz: float | None, /) -> None: ...

class Pruning:
    def __init__(
        self,
        ratio: float | None,
        target_ms: float | None,
        max_drop: float | None,
        epochs: int | None,
        allocation: str,
        method: str,
        seed: int,
        /,
    ) -> None: ...

class Compiling:
    def __init__(
        self,
        model: Model,
        data: Data,
        board: Board,
        output: str,
        schedule: str,
        accept_loss: bool,
        class_names: str,
        frame_size: tuple[int, int] | None,
        /,
    ) -> None: ...

def boards() -> str: ...
def check(model: Model, board: Board | None, /) -> str: ...
def prune(
    model: Model,
    data: Data,
    board: Board,
    pruning: Pruning,
    output: str,
    dry_run: bool,
    listener: Listener,
    /,
) -> str: ...
def compile(job: Compiling, listener: Listener, /) -> str: ...
def build(
    job: Compiling, pruning: Pruning, verify_samples: int | None, listener: Listener, /
) -> str: ...
def upgrade(bundle: str, output: str, board: Board | None, listener: Listener, /) -> str: ...
def eval(
    model: Model,
    data: Data,
    backend: str,
    split: str,
    clips: int,
    crops: int,
    listener: Listener,
    /,
) -> str: ...
def run(
    model: Model, data: Data, backend: str, listener: Listener, /
) -> tuple[dict[str, Floats], str]: ...
def plan_masks(
    model: Model, data: Data, board: Board, pruning: Pruning, listener: Listener, /
) -> tuple[list[tuple[str, Floats, Floats, Floats, NDArray[np.uint8]]], int, str]: ...
def write_model(output: str, write: Callable[[Path], None], /) -> list[str]: ...
