"""Pruning and INT8-aware fine-tuning inside your own PyTorch training loop.

pruner = voxsmith.torch.attach(model, samples, "pynq-z2", ratio=4.5)
for inputs, labels in loader:
    ...
    optimiser.step()
    pruner.step()
pruner.export("pruned.onnx")
"""

import json
import os
import tempfile
import warnings
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, distributed, nn

from voxsmith import _core
from voxsmith._arguments import Listener, PathLike, Result, Samples, to_board, to_data, to_model
from voxsmith._distillation import Distiller
from voxsmith._torch_layers import Cuts, channels_read, from_rows, match_layers, to_rows

__all__ = ["Pruner", "attach"]

_LARGEST_WEIGHT = 127
_RANGE_MOMENTUM = 0.05


def _straight_through(exact: Tensor, rounded: Tensor) -> Tensor:
    return exact + (rounded - exact).detach()


def _uncover_weight(layer: nn.Module) -> Tensor:
    """Ctrl-C during a forward pass skips the hook that removes the weight's stand-in."""
    vars(layer).pop("weight", None)
    return layer.get_parameter("weight")


class _Hooks:
    """Stands between a layer and its weight during forward passes. It adds nothing to a state
    dict, so checkpoints load into the plain class."""

    def __init__(self, mask: Tensor, quantise: bool) -> None:
        self.mask = mask
        self.quantise = quantise
        self.enabled = True
        self.input_range: Tensor | None = None
        self.keeps_input = False
        self.last_input: Tensor | None = None

    def mask_on(self, device: torch.device) -> Tensor:
        self.mask = self.mask.to(device)
        return self.mask

    def before(self, layer: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        if not self.enabled:
            return inputs
        if self.keeps_input and inputs:
            self.last_input = inputs[0]
        parameter = _uncover_weight(layer)
        weight = parameter * self.mask_on(parameter.device)
        if self.quantise:
            rows = to_rows(layer, weight.detach().float())
            step = rows.abs().amax(1, keepdim=True).clamp(min=1e-12) / _LARGEST_WEIGHT
            rounded = from_rows(layer, (rows / step).round() * step)
            weight = _straight_through(weight, rounded.to(weight.dtype))
            inputs = (*(self.rounded_input(x, layer.training) for x in inputs[:1]), *inputs[1:])
        # An instance attribute hides the parameter without removing it.
        vars(layer)["weight"] = weight
        return inputs

    def after(self, layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        _uncover_weight(layer)

    def rounded_input(self, values: Tensor, training: bool) -> Tensor:
        exact = values.detach().float()
        seen = torch.stack([exact.min().clamp(max=0), exact.max().clamp(min=0)])
        known = seen if self.input_range is None else self.input_range.to(seen.device)
        if training:
            known = self.input_range = known.lerp(seen, _RANGE_MOMENTUM)
        low, high = known
        step = ((high - low) / 255).clamp(min=1e-12)
        rounded = (exact.clamp(low, high) / step).round() * step
        return _straight_through(values, rounded.to(values.dtype))


class Pruner:
    """What attach() returns."""

    plan: Result
    """As `voxsmith prune --dry-run --json` prints it; empty if the masks were given."""
    masks: dict[str, Tensor]
    """By parameter name, true for each weight that stays after the last cut."""

    def __init__(
        self,
        model: nn.Module,
        example: tuple[Tensor, ...],
        cuts: Cuts,
        plan: Result,
        quantise: bool,
        cut_steps: int,
        teacher: nn.Module | None,
    ) -> None:
        self.plan, self.masks = plan, cuts.masks_after(cuts.count)
        self._model, self._example = model, example
        self._cuts, self._cut_steps = cuts, cut_steps
        self._steps = self._cuts_made = 0
        self._hooks: dict[str, tuple[nn.Module, _Hooks]] = {}
        self._handles = []
        layers = {name: name.rpartition(".")[0] for name in self.masks}
        self._distiller = None if teacher is None else Distiller(teacher, layers.values())
        for name, mask in self.masks.items():
            layer, hooks = model.get_submodule(layers[name]), _Hooks(mask, quantise)
            hooks.keeps_input = teacher is not None
            self._hooks[name] = layer, hooks
            self._handles.append(layer.register_forward_pre_hook(hooks.before))
            self._handles.append(layer.register_forward_hook(hooks.after, always_call=True))
        self._cut()

    def step(self) -> None:
        """Call after each optimiser step: momentum would otherwise revive pruned weights."""
        self._steps += 1
        self._cut()

    def distillation_loss(self, inputs: Tensor | tuple[Tensor, ...], outputs: Any) -> Tensor:
        """Of the forward pass that has just made `outputs`, logits, from `inputs`."""
        if self._distiller is None:
            raise _core.InputError(
                "teacher: there is none to distil. Give attach() a copy of the dense model."
            )
        features = {}
        for name, (layer, hooks) in self._hooks.items():
            values, hooks.last_input = hooks.last_input, None
            if values is not None:
                read = channels_read(layer, hooks.mask_on(values.device), values)
                features[name.rpartition(".")[0]] = values, read
        return self._distiller.loss(_as_tuple(inputs), outputs, features)

    def _cut(self, to_the_end: bool = False) -> None:
        """The first cut is made at once, and the others evenly over the cutting steps."""
        due = self._cuts.count
        if self._steps < self._cut_steps and not to_the_end:
            due = 1 + (due - 1) * self._steps // self._cut_steps
        if due > self._cuts_made:
            self._cuts_made = due
            for name, (_, hooks) in self._hooks.items():
                hooks.mask = self._cuts.survived[name] >= due
        for layer, hooks in self._hooks.values():
            weight = _uncover_weight(layer).detach()
            weight.masked_fill_(~hooks.mask_on(weight.device), 0)

    def export(self, path: PathLike, **options: Any) -> None:
        """Writes a float ONNX model with the zeros so far. `options` go to torch.onnx.export.

        An earlier model at `path` is set aside, with a warning. Under torchrun, call it on one
        rank.
        """
        self._cut()
        for _, hooks in self._hooks.values():
            hooks.enabled = False
        try:
            notices = _core.write_model(
                os.fspath(path),
                lambda staged: _export(self._model, self._example, staged, **options),
            )
        finally:
            for _, hooks in self._hooks.values():
                hooks.enabled = True
        for notice in notices:
            warnings.warn(notice, stacklevel=2)

    def detach(self) -> None:
        """Removes the masks and the fake quantisation. The zeros stay in the weights."""
        self._cut(to_the_end=True)
        for handle in self._handles:
            handle.remove()
        self._hooks.clear()


def _as_tuple(tensors: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return (tensors,) if isinstance(tensors, Tensor) else tuple(tensors)


def _export(model: nn.Module, example: tuple[Tensor, ...], path: PathLike, **options: Any) -> None:
    device = next(model.parameters()).device
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        inputs = tuple(tensor.to(device) for tensor in example)
        # A model that is set aside would go on reading the next one's sidecar.
        defaults = {"external_data": False, "verbose": False}
        torch.onnx.export(model, inputs, path, **(defaults | options))
    finally:
        for module, training in modes:
            module.training = training


def _require_masks_fit(model: nn.Module, masks: dict[str, Tensor]) -> None:
    shapes = {name: weight.shape for name, weight in model.named_parameters(remove_duplicate=False)}
    for name, mask in masks.items():
        if mask.dtype != torch.bool or mask.shape != shapes.get(name):
            raise _core.InputError(
                f"masks: '{name}' is not a boolean mask of one of this model's weights. "
                "Give the Pruner.masks of the same model."
            )


def _plan(
    model: nn.Module, samples: tuple[Tensor, ...], board: _core.Board, pruning: _core.Pruning
) -> tuple[Cuts, Result]:
    data = to_data(Samples(*(tensor.detach().float().cpu().numpy() for tensor in samples)), None)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        _export(model, tuple(tensor[:1] for tensor in samples), path)
        layers, cuts, plan = _core.plan_masks(to_model(path), data, board, pruning, Listener())
    return match_layers(model, layers, cuts), json.loads(plan)


def attach(
    model: nn.Module,
    samples: Tensor | tuple[Tensor, ...],
    board: PathLike,
    *,
    ratio: float | None = None,
    target_ms: float | None = None,
    allocation: Literal["hardware", "uniform"] = "hardware",
    clock_mhz: float | None = None,
    quantise: bool = True,
    masks: dict[str, Tensor] | None = None,
    cut_steps: int = 0,
    teacher: nn.Module | None = None,
) -> Pruner:
    """Zeroes the channels and blocks that the board's plan prunes, and hooks onto `model`.

    `samples` is a batch of training inputs, a few dozen if possible, on which each layer's
    sensitivity is measured. Under torchrun every rank calls this, and all get rank 0's masks.
    `model` may be wrapped in DistributedDataParallel before or afterwards. To resume a run, give
    its Pruner.masks in place of a goal. With `cut_steps`, the cuts are spread over that many calls
    of Pruner.step. `teacher` is a copy of the dense model, for Pruner.distillation_loss.
    """
    if isinstance(model, nn.parallel.DistributedDataParallel):
        model = model.module
    if teacher is model:
        raise _core.InputError("teacher: it is the model itself. Give copy.deepcopy(model).")
    inputs = _as_tuple(samples)
    example = tuple(tensor[:1].detach() for tensor in inputs)
    if masks is not None:
        if ratio is not None or target_ms is not None:
            raise _core.InputError("masks: they take the place of a goal. Give one or the other.")
        _require_masks_fit(model, masks)
        given = Cuts({name: mask.to(torch.uint8) for name, mask in masks.items()}, 1)
        return Pruner(model, example, given, {}, quantise, cut_steps, teacher)
    target = to_board(board, clock_mhz)
    pruning = _core.Pruning(ratio, target_ms, None, None, allocation, "", 0)
    shared = distributed.is_available() and distributed.is_initialized()
    outcome: list[Any] = [None]
    if not shared or distributed.get_rank() == 0:
        try:
            outcome[0] = _plan(model, inputs, target, pruning)
        except Exception as error:  # The other ranks would otherwise wait for ever.
            outcome[0] = error
    if shared:
        distributed.broadcast_object_list(outcome)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    planned, plan = outcome[0]
    planned.refit(model)
    return Pruner(model, example, planned, plan, quantise, cut_steps, teacher)
