"""The loss with which `voxsmith prune` teaches a pruned model, for models in PyTorch."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from voxsmith import _core


def _tensors(outputs: Any) -> Iterator[Tensor]:
    if isinstance(outputs, Tensor):
        yield outputs.float()
    else:
        for part in outputs.values() if isinstance(outputs, dict) else outputs:
            yield from _tensors(part)


def _log_probabilities(logits: Tensor) -> Tensor:
    """One logit stands for two classes."""
    if logits.dim() == 1:
        logits = logits.unsqueeze(1)
    if logits.shape[1] == 1:
        logits = torch.cat([torch.zeros_like(logits), logits], 1)
    return (logits / _core.temperature).log_softmax(1)


def _output_loss(given: Tensor, wanted: Tensor) -> Tensor:
    target, guess = _log_probabilities(wanted), _log_probabilities(given)
    divergence = (target.exp() * (target - guess)).sum(1).mean()
    variance = torch.maximum(wanted.var(correction=0), 1e-4 * wanted.square().mean() + 1e-20)
    return functional.mse_loss(given, wanted) / variance + _core.temperature**2 * divergence


class Distiller:
    """Compares a student's outputs, and the inputs of its layers, with a frozen teacher's."""

    def __init__(self, teacher: nn.Module, layers: Iterable[str]) -> None:
        self._teacher = teacher.eval()
        self._layers = {name: teacher.get_submodule(name) for name in layers}

    def loss(
        self,
        inputs: tuple[Tensor, ...],
        outputs: Any,
        features: dict[str, tuple[Tensor, Tensor]],
    ) -> Tensor:
        """`features` has each layer's input, and true where that is a channel that it reads."""
        wanted_outputs, wanted_features = self._run_teacher(inputs)
        pairs = zip(_tensors(outputs), _tensors(wanted_outputs), strict=True)
        loss = torch.stack([_output_loss(given, wanted) for given, wanted in pairs]).sum()
        learning = {name: pair for name, pair in features.items() if pair[0].requires_grad}
        for name, (given, read) in learning.items():
            wanted = wanted_features[name].float() * read
            error = (given.float() * read - wanted).square().sum() / (wanted.square().sum() + 1e-12)
            loss = loss + _core.feature_weight / len(learning) * error
        return loss

    def _run_teacher(self, inputs: tuple[Tensor, ...]) -> tuple[Any, dict[str, Tensor]]:
        seen: dict[nn.Module, Tensor] = {}
        handles = [
            layer.register_forward_pre_hook(lambda it, given: seen.update({it: given[0].clone()}))
            for layer in self._layers.values()
        ]
        try:
            with torch.no_grad():
                outputs = self._teacher.to(inputs[0].device)(*inputs)
        finally:
            for handle in handles:
                handle.remove()
        return outputs, {name: seen[it] for name, it in self._layers.items() if it in seen}
