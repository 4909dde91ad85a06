"""The hippocampus U-Net in PyTorch, made smaller in other ways than Voxsmith's."""

from collections.abc import Iterator
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import nn
from torch.nn import functional

from bench import hippocampus
from bench.reference_variants import in_eights, remove_channels
from bench.small_networks import descend, export, shifted

WINDOW = (40, 56, 40)
WIDTHS = (16, 32, 64, 128)
BATCH = 2
# As many as Voxsmith's fine-tuning takes on this network, with the same batch.
FINE_TUNING_STEPS = 545


def block(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    def layers(inputs: int, stride: int) -> list[nn.Module]:
        norm = nn.InstanceNorm3d(outputs, affine=True)
        return [nn.Conv3d(inputs, outputs, 3, stride, 1), norm, nn.LeakyReLU()]

    return nn.Sequential(*layers(inputs, stride), *layers(outputs, 1))


class UNet(nn.Module):
    """The layers of hippocampus_unet.onnx, under the names that it has for them."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        levels = list(zip(widths[1:], widths, strict=False))
        lower_blocks = [block(upper, lower, 2) for lower, upper in levels]
        self.down = nn.ModuleList([block(1, widths[0], 1), *lower_blocks])
        levels.reverse()
        self.up = nn.ModuleList(nn.ConvTranspose3d(lower, upper, 2, 2) for lower, upper in levels)
        self.merge = nn.ModuleList(block(2 * upper, upper, 1) for _, upper in levels)
        self.head = nn.Conv3d(widths[0], 3, 1)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        skips = []
        for down in self.down:
            values = down(values)
            skips.append(values)
        for up, merge, skip in zip(self.up, self.merge, skips[-2::-1], strict=True):
            values = merge(torch.cat([up(values), skip], 1))
        return self.head(values)


def training_cases(data: Path) -> Iterator[torch.Tensor]:
    """Each z-scored scan stacked on its labels, in the middle of a window."""
    for path in sorted((data / "train/images").iterdir()):
        scan = torch.tensor(hippocampus.voxels(path).astype("float32"))
        labels = torch.tensor(hippocampus.voxels(data / "train/labels" / path.name).astype("int32"))
        case = torch.stack([(scan - scan.mean()) / scan.std(), labels.float()])
        gaps = [wanted - size for wanted, size in zip(WINDOW, scan.shape, strict=True)]
        yield functional.pad(
            case, [side for gap in gaps[::-1] for side in (gap // 2, -(-gap // 2))]
        )


def loss_of(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Cross-entropy and soft Dice, as nnU-Net trains."""
    guess = logits.softmax(1)[:, 1:]
    truth = functional.one_hot(labels, 3).movedim(-1, 1)[:, 1:]
    axes = (0, 2, 3, 4)
    dice = 2 * (guess * truth).sum(axes) / (guess + truth).sum(axes)
    return functional.cross_entropy(logits, labels) - dice.mean()


def train(network: nn.Module, data: Path, steps: int, rate: float) -> None:
    cases = torch.stack(list(training_cases(data)))

    def loss_at(_: int) -> torch.Tensor:
        batch = shifted(cases[torch.randint(len(cases), (BATCH,))])
        return loss_of(network(batch[:, :1]), batch[:, 1].long())

    descend(network, steps, rate, loss_at)


def channel_pruned_unet(data: Path, model: Path, share: float) -> None:
    network, sample = UNet(list(WIDTHS)), torch.zeros(1, 1, *WINDOW)
    stored = onnx.load(hippocampus.MODEL).graph.initializer
    network.load_state_dict({it.name: torch.tensor(numpy_helper.to_array(it)) for it in stored})
    remove_channels(network, sample, network.head, share)
    train(network, data, FINE_TUNING_STEPS, rate=2e-3)
    export(network, sample, model)


def narrow_unet(data: Path, model: Path, share: float) -> None:
    network = UNet(in_eights(WIDTHS, share))
    train(network, data, 2 * FINE_TUNING_STEPS, rate=5e-3)
    export(network, torch.zeros(1, 1, *WINDOW), model)
