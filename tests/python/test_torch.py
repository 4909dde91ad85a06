"""voxsmith.torch. Run as a script, this is one rank of the distributed test."""

import copy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import distributed, nn

import voxsmith
import voxsmith.torch


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv3d(2, 16, 3, padding=1)
        self.twins = nn.ModuleList(nn.Conv3d(16, 16, 3, padding=1, bias=False) for _ in range(2))
        self.norm = nn.BatchNorm3d(16)
        self.up = nn.ConvTranspose3d(16, 24, (1, 4, 4), stride=(1, 2, 2), padding=(0, 1, 1))
        self.pool = nn.MaxPool3d((3, 4, 4))
        self.hidden = nn.Linear(24 * 2 * 2, 32)
        self.head = nn.Linear(32, 3)
        nn.init.uniform_(self.norm.weight, -2, 2)

    def forward(self, x):
        x = self.stem(x).relu()
        x = self.norm(self.twins[0](self.twins[1](x).relu())).relu() + x
        x = self.pool(self.up(x).relu()).flatten(1)
        return self.head(self.hidden(x).relu())


def make(seed):
    torch.manual_seed(seed)
    return Net(), torch.randn(8, 2, 3, 4, 5), torch.randint(3, (8,))


def train(model, pruner, inputs, labels, steps):
    optimiser = torch.optim.AdamW(model.parameters(), 3e-3)
    losses = []
    for _ in range(steps):
        optimiser.zero_grad()
        losses.append(nn.functional.cross_entropy(model(inputs), labels))
        losses[-1].backward()
        optimiser.step()
        pruner.step()
    return [loss.item() for loss in losses]


@pytest.mark.parametrize("allocation", ["hardware", "uniform"])
def test_own_loop_keeps_zeros_and_exports_what_was_planned(tmp_path, allocation):
    model, inputs, labels = make(0)
    pruner = voxsmith.torch.attach(model, inputs, "pynq-z2", ratio=2.5, allocation=allocation)
    losses = train(model, pruner, inputs, labels, 25)
    assert losses[-1] < losses[0] / 2
    assert model.training

    plain = Net().eval()
    plain.load_state_dict(model.state_dict(), strict=True)
    assert len(pruner.masks) == 6
    for name, mask in pruner.masks.items():
        assert torch.equal(plain.get_parameter(name) != 0, mask)

    pruner.export(tmp_path / "pruned.onnx")
    weights = voxsmith.check(tmp_path / "pruned.onnx")["weights"]
    assert weights["kept"] == sum(mask.sum() for mask in pruner.masks.values())
    assert weights["kept"] <= pruner.plan["weights"]["kept"] < weights["total"] / 2
    with torch.no_grad():
        exported = torch.from_numpy(voxsmith.run(tmp_path / "pruned.onnx", inputs.numpy()))
        torch.testing.assert_close(exported, plain(inputs), atol=1e-4, rtol=1e-4)
        rounding = (model.eval()(inputs) - exported).norm() / exported.norm()
        assert 1e-4 < rounding < 0.2
        pruner.detach()
        assert torch.equal(model(inputs), plain(inputs))

    resumed = voxsmith.torch.attach(plain.train(), inputs, "pynq-z2", masks=pruner.masks)
    train(plain, resumed, inputs, labels, 2)
    for name, mask in pruner.masks.items():
        assert torch.equal(plain.get_parameter(name) != 0, mask)


def test_repeated_channels_go_in_place_and_compile_finds_them(tmp_path):
    torch.manual_seed(0)
    stem, reader = nn.Conv3d(1, 16, 3, padding=1), nn.Conv3d(16, 8, 1)
    model = nn.Sequential(stem, nn.ReLU(), reader, nn.BatchNorm3d(8)).eval()
    nn.init.uniform_(model[3].weight, -3, 3)
    for parameter in stem.parameters():
        parameter.data[1::2] = parameter.data[::2]
    inputs = torch.randn(16, 1, 12, 12, 12)
    expected = model(inputs)

    pruner = voxsmith.torch.attach(model, inputs, "pynq-z2", ratio=1.99, quantise=False)
    assert pruner.masks["0.weight"].flatten(1).any(1).view(8, 2).sum(1).tolist() == [1] * 8
    assert (model(inputs) - expected).norm() < 0.05 * expected.norm()
    pruner.export(tmp_path / "pruned.onnx")
    report = voxsmith.compile(tmp_path / "pruned.onnx", "pynq-z2", inputs.numpy(), tmp_path / "b")
    assert report["predicted"]["cycles"] == pruner.plan["predicted"]["cycles"]
    assert report["predicted"]["cycles"] < pruner.plan["dense"]["predicted"]["cycles"]


def test_gradual_cuts_end_on_the_masks_and_distillation_nears_the_teacher():
    model, inputs, _ = make(0)
    teacher = copy.deepcopy(model.eval())
    options = {"ratio": 4, "allocation": "uniform", "quantise": False}
    pruner = voxsmith.torch.attach(
        model, inputs, "pynq-z2", **options, cut_steps=6, teacher=teacher
    )
    optimiser = torch.optim.Adam(model.parameters(), 1e-3)
    kept, errors = [], []
    for _ in range(40):
        kept.append(sum(model.get_parameter(name).count_nonzero().item() for name in pruner.masks))
        outputs = model(inputs)
        errors.append((outputs - teacher(inputs)).norm().item())
        optimiser.zero_grad()
        pruner.distillation_loss(inputs, outputs).backward()
        optimiser.step()
        pruner.step()
    assert kept[0] == kept[1] > kept[2] == kept[3] > kept[4] >= kept[6]
    assert kept[6] == kept[-1] == sum(mask.sum() for mask in pruner.masks.values())
    assert errors[-1] < errors[0] / 2
    assert all(parameter.grad is None for parameter in teacher.parameters())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("mixed_precision", [False, True])
def test_the_whole_recipe_runs_on_a_gpu(tmp_path, mixed_precision):
    model, inputs, _ = (part.cuda() for part in make(0))
    teacher = copy.deepcopy(model.eval())
    pruner = voxsmith.torch.attach(model, inputs, "pynq-z2", ratio=4, cut_steps=6, teacher=teacher)
    optimiser = torch.optim.Adam(model.parameters(), 1e-3)
    losses = []
    for _ in range(80):
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=mixed_precision):
            loss = pruner.distillation_loss(inputs, model(inputs))
        loss.backward()
        optimiser.step()
        pruner.step()
        losses.append(loss.item())
    assert losses[-1] < losses[6]

    pruner.export(tmp_path / "pruned.onnx")
    pruner.detach()
    assert voxsmith.check(tmp_path / "pruned.onnx")["weights"]["kept"] <= (
        pruner.plan["weights"]["total"] / 4
    )
    exported = torch.from_numpy(voxsmith.run(tmp_path / "pruned.onnx", inputs.cpu().numpy()))
    torch.testing.assert_close(exported, model.cpu()(inputs.cpu()), atol=1e-4, rtol=1e-4)


def test_ctrl_c_inside_a_layer_leaves_the_model_usable():
    model, inputs, labels = make(0)
    masks = {"stem.weight": torch.rand_like(model.stem.weight) < 0.5}
    pruner = voxsmith.torch.attach(model, inputs, "pynq-z2", masks=masks)

    def interrupt(layer, inputs):
        raise KeyboardInterrupt

    for carry_on in [lambda: train(model, pruner, inputs, labels, 1), pruner.detach]:
        with model.stem.register_forward_pre_hook(interrupt), pytest.raises(KeyboardInterrupt):
            model(inputs)
        carry_on()
        assert isinstance(model.stem.weight, nn.Parameter)


def test_masks_of_another_model_are_refused():
    model, inputs, _ = make(0)
    mask = torch.ones_like(model.stem.weight, dtype=torch.bool)
    for name, wrong in [("other", mask), ("stem", mask[:1]), ("stem", mask.float())]:
        with pytest.raises(voxsmith.InputError, match=name):
            voxsmith.torch.attach(model, inputs, "pynq-z2", masks={f"{name}.weight": wrong})


def test_two_gloo_processes_share_masks_and_weights(tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    options = ["--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    subprocess.run([*launcher, *options, __file__, tmp_path], check=True, timeout=600)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    assert not all(mask.all() for mask in first["masks"].values())
    for name, mask in first["masks"].items():
        assert torch.equal(mask, second["masks"][name])
        assert torch.equal(first["state"][name], second["state"][name])
        assert torch.equal(first["state"][name] != 0, mask)


def run_rank(folder):
    distributed.init_process_group("gloo")
    rank = distributed.get_rank()
    model, inputs, labels = make(rank)  # Each rank starts with its own weights and data.
    with pytest.raises(voxsmith.CheckFailure):
        voxsmith.torch.attach(model, inputs, "pynq-z2", target_ms=1e-6)
    wrapped = nn.parallel.DistributedDataParallel(model)
    pruner = voxsmith.torch.attach(wrapped, inputs, "pynq-z2", ratio=2.5)
    train(wrapped, pruner, inputs, labels, 3)
    torch.save({"masks": pruner.masks, "state": model.state_dict()}, folder / f"{rank}.pt")
    distributed.destroy_process_group()


if __name__ == "__main__":
    run_rank(Path(sys.argv[1]))


def test_export_destroys_nothing(tmp_path):
    model, inputs, _ = make(0)
    pruner = voxsmith.torch.attach(model, inputs, "pynq-z2", ratio=2)
    (tmp_path / "pruned.onnx").write_text("last week's")
    with pytest.warns(UserWarning, match="kept as pruned.kept-1.onnx"):
        pruner.export(tmp_path / "pruned.onnx")
    pruner.export(tmp_path / "pruned.onnx")
    assert (tmp_path / "pruned.kept-1.onnx").read_text() == "last week's"
    assert voxsmith.check(tmp_path / "pruned.onnx")["ok"]

    (tmp_path / "weights.pt").write_text("a checkpoint")
    with pytest.raises(voxsmith.InputError, match="would be overwritten"):
        pruner.export(tmp_path / "weights.pt")
    assert len(list(tmp_path.iterdir())) == 3
