"""Small networks that the accuracy benchmark trains in PyTorch, on the training split only."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import torch
from torch import nn

from bench.models import monai

Dims = tuple[int, int, int]


def convolution(
    inputs: int, outputs: int, kernel: Dims, stride: Dims, norm: bool
) -> list[nn.Module]:
    padding = (kernel[0] // 2, kernel[1] // 2, kernel[2] // 2)
    layer = nn.Conv3d(inputs, outputs, kernel, stride, padding, bias=not norm)
    return [layer, nn.BatchNorm3d(outputs)] if norm else [layer]


def stage(inputs: int, outputs: int, stride: int = 1, norm: bool = True) -> list[nn.Module]:
    return [*convolution(inputs, outputs, (3, 3, 3), (stride, stride, stride), norm), nn.ReLU()]


def first_sample(data: Path) -> torch.Tensor:
    with np.load(data) as arrays:
        return torch.from_numpy(arrays["train_images"][:1, None]).float()


def descend(
    network: nn.Module, steps: int, rate: float, loss_at: Callable[[int], torch.Tensor]
) -> None:
    """The one untuned recipe of every network here."""
    network.to(memory_format=torch.channels_last_3d)  # The layout of the CPU's fast kernels.
    optimizer = torch.optim.AdamW(network.parameters(), rate)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps)
    for step in range(steps):
        optimizer.zero_grad()
        torch.autograd.backward(loss_at(step))
        optimizer.step()
        schedule.step()


def shifted(batch: torch.Tensor) -> torch.Tensor:
    return batch.roll(torch.randint(-2, 3, (3,)).tolist(), (2, 3, 4))


def train(network: nn.Module, data: Path, epochs: int, rate: float) -> torch.Tensor:
    """On labels, with random shifts. Returns one sample, to export with."""
    with np.load(data) as arrays:
        images = torch.from_numpy(arrays["train_images"])[:, None]
        labels = torch.from_numpy(arrays["train_labels"]).long().flatten()
    batches = [batch for _ in range(epochs) for batch in torch.randperm(len(images)).split(32)]

    def loss_at(step: int) -> torch.Tensor:
        batch = batches[step]
        return nn.functional.cross_entropy(network(shifted(images[batch]).float()), labels[batch])

    descend(network, len(batches), rate, loss_at)
    return first_sample(data)


def export(network: nn.Module, sample: torch.Tensor, model: Path) -> None:
    network.to(memory_format=torch.contiguous_format)
    torch.onnx.export(network.eval(), (sample,), model, dynamo=False, opset_version=17)


def vessel_network(data: Path, model: Path) -> None:
    network = nn.Sequential(
        *stage(1, 16, 2),
        *stage(16, 32, 2),
        *stage(32, 48),
        nn.MaxPool3d(2),
        *stage(48, 64),
        nn.AdaptiveAvgPool3d(1),
        nn.Flatten(),
        nn.Linear(64, 2),
    )
    export(network, train(network, data, epochs=12, rate=3e-3), model)


def plain_video_network(data: Path, model: Path) -> None:
    """Like C3D: no skips, and a large dense layer."""
    network = nn.Sequential(
        *stage(1, 16, 2),
        nn.MaxPool3d((1, 2, 2)),
        *stage(16, 32),
        nn.MaxPool3d(2),
        *stage(32, 64),
        nn.MaxPool3d(2),
        *stage(64, 64),
        nn.Flatten(),
        nn.Dropout(),
        nn.Linear(64 * 2 * 3 * 3, 128),
        nn.ReLU(),
        nn.Linear(128, 27),
    )
    export(network, train(network, data, epochs=60, rate=3e-3), model)


class InvertedResidual(nn.Module):
    """MobileNetV2's block, with Swish."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        wide, point = 4 * inputs, (1, 1, 1)
        self.skips = inputs == outputs and stride == 1
        self.body = nn.Sequential(
            *convolution(inputs, wide, point, point, norm=True),
            nn.SiLU(),
            nn.Conv3d(wide, wide, 3, stride, 1, groups=wide, bias=False),
            nn.BatchNorm3d(wide),
            nn.SiLU(),
            *convolution(wide, outputs, point, point, norm=True),
        )

    def forward(self, grids: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = self.body(grids)
        return result + grids if self.skips else result


def separable_voxel_network(data: Path, model: Path) -> None:
    network = nn.Sequential(
        *stage(1, 16, 2),
        *stage(16, 32, 2),
        InvertedResidual(32, 64, 2),
        InvertedResidual(64, 64, 1),
        InvertedResidual(64, 96, 2),
        InvertedResidual(96, 96, 1),
        nn.AdaptiveAvgPool3d(1),
        nn.Flatten(),
        nn.Linear(96, 10),
    )
    export(network, train(network, data, epochs=10, rate=3e-3), model)


def brain_unet(data: Path, model: Path) -> None:
    """MONAI's UNet with residual units and instance norm, on random patches of the scans."""
    patch, batch, steps, rate = 32, 4, 1200, 5e-3

    def volumes(kind: str) -> list[torch.Tensor]:
        images: Any = map(nibabel.load, sorted((data / "train" / kind).iterdir()))
        return [torch.from_numpy(image.get_fdata(dtype=np.float32)) for image in images]

    cases = [torch.stack(pair) for pair in zip(volumes("images"), volumes("labels"), strict=True)]

    def draw_patch() -> torch.Tensor:
        case = cases[int(torch.randint(len(cases), ()))]
        for axis in (1, 2, 3):
            case = case.narrow(axis, int(torch.randint(case.size(axis) - patch + 1, ())), patch)
        return case

    network = monai("UNet", channels=(16, 32, 64, 128), strides=(2, 2, 2), num_res_units=2)(False)

    def loss_at(_: int) -> torch.Tensor:
        patches = torch.stack([draw_patch() for _ in range(batch)])
        return nn.functional.cross_entropy(network(patches[:, :1]), patches[:, 1].long())

    descend(network, steps, rate, loss_at)
    export(network, draw_patch()[None, :1], model)
