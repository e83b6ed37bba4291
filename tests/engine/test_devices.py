"""Choosing a device, and fitting a run to it. PyTorch's answers about the card are stood in for, so none is needed."""

import ntpath
import os
import sys
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
import torch
from helpers import FIXTURES, ROOT, TINY, cfg_options, command, run, train
from methods.walking import build
from mmengine.optim import OptimWrapper

import mmncd
from mmncd import UserError, cli
from mmncd.data.datasets import TrainingImages
from mmncd.devices import choose_device
from mmncd.engine import optimizers, processes
from mmncd.engine.optimizers import fit_to_device, half_type, load_optimizer, match_layouts
from mmncd.files import paths
from mmncd.ops.precision import allowing_tf32

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="a real card would answer for itself")


@pytest.fixture
def driver(monkeypatch):
    Path("nvidia-smi").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def card(monkeypatch):
    answers = dict(is_available=True, device_count=1, current_device=0, get_device_name="Old Card")
    for name, answer in (answers | dict(get_device_capability=(6, 1), get_arch_list=["sm_75", "sm_90"])).items():
        monkeypatch.setattr(torch.cuda, name, lambda *args, answer=answer: answer)


def test_every_command_that_computes_takes_a_device_and_names_it(capsys):
    common = ["--device", "cpu", *cfg_options(TINY)]
    for arguments in (
        ["train", "iic/digits", "--work-dir", "run", *common],
        ["test", "iic/digits", "run/final.pth", *common],
        ["benchmark", "iic/digits", "--seeds", "1", *common],
        ["predict", "run/final.pth", str(FIXTURES / "discovery_v1/pile"), "--out", "out.csv", "--device", "cpu"],
    ):
        cli.run(arguments)
        assert capsys.readouterr().out.count("Computing on cpu (1 thread) in fp32.") == 1


@pytest.mark.parametrize("name", ["gpu", "cuda", "cuda:1", "cuda:x", "meta", *["mps"] * (sys.platform != "darwin")])
def test_a_device_that_is_not_there_is_refused(name):
    known, pile = (FIXTURES / "discovery_v1" / part for part in ("known", "pile"))
    with pytest.raises(UserError, match="device"):
        train(device=name)
    with pytest.raises(UserError, match="device"):
        mmncd.discover(known, pile, "found", device=name)
    assert not Path("run").exists()


@pytest.mark.parametrize(("cuda", "remedy"), [(None, "built without CUDA"), ("13.0", "update the driver")])
def test_a_card_that_this_build_or_driver_cannot_use_gets_a_remedy(driver, cuda, remedy, monkeypatch, caplog):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    assert choose_device() == torch.device("cpu")
    assert remedy in caplog.text
    with pytest.raises(UserError, match=remedy):
        choose_device("cuda")
    caplog.clear()
    choose_device("cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    choose_device()
    assert not caplog.text


def test_a_card_without_kernels_in_this_build_gets_a_remedy(card, caplog):
    assert choose_device() == torch.device("cpu")
    assert "Old Card is too old" in caplog.text
    with pytest.raises(UserError, match="The last card is cuda:0"):
        choose_device("cuda:1")


def test_a_slurm_task_that_sees_one_card_takes_it(card, monkeypatch):
    selected = []
    monkeypatch.setattr(torch.cuda, "set_device", selected.append)
    monkeypatch.setattr(
        torch.distributed, "init_process_group", lambda **settings: selected.append(settings["backend"])
    )
    monkeypatch.setattr(processes, "choose_device", torch.device)
    monkeypatch.setattr(torch.multiprocessing, "set_start_method", lambda method: None)
    slurm = dict(SLURM_PROCID="3", SLURM_LOCALID="3", SLURM_NTASKS="4", SLURM_NODELIST="here", MASTER_ADDR="127.0.0.1")
    monkeypatch.setattr(os, "environ", {**os.environ, **slurm})
    assert processes.join_processes("slurm", None, {}) == ("slurm", torch.device("cuda:0"))
    assert selected == [0, 0, "nccl"]
    os.environ.update(LOCAL_WORLD_SIZE="2")
    with pytest.raises(UserError, match="2 processes need as many cards"):
        processes.join_processes("pytorch", None, {})


@pytest.mark.parametrize(
    ("given", "bf16", "wrapper", "fused"),
    [
        (dict(optimizer=dict(type="SGD")), True, None, True),
        (dict(optimizer=dict(type="SGD", foreach=True)), True, None, None),
        (dict(optimizer=dict(type="AdamW")), False, "ScaledOptimWrapper", True),
        (dict(optimizer=dict(type="RMSprop")), False, "ScaledOptimWrapper", None),
        (dict(type="Mine", optimizer=dict(type="SGD")), False, "Mine", True),
    ],
)
def test_the_optimiser_is_fitted_to_the_card(given, bf16, wrapper, fused, monkeypatch):
    assert fit_to_device(given) == given
    monkeypatch.setattr(optimizers, "current_device", lambda: torch.device("cuda"))
    monkeypatch.setattr(optimizers, "has_bf16", lambda device: bf16)
    fitted = fit_to_device(given)
    assert (fitted.get("type"), fitted["optimizer"].get("fused")) == (wrapper, fused)


@pytest.mark.parametrize(
    ("device", "bf16", "halves"),
    [
        ("cuda", True, [torch.bfloat16, torch.bfloat16, None]),
        ("cuda", False, [torch.float16, torch.float16, None]),
        ("cpu", True, [None, torch.bfloat16, None]),
        ("cpu", False, [None, None, None]),
    ],
)
def test_half_precision_is_used_where_the_hardware_has_it(device, bf16, halves, monkeypatch):
    monkeypatch.setattr(optimizers, "current_device", lambda: torch.device(device))
    monkeypatch.setattr(optimizers, "has_bf16", lambda device: bf16)
    wrapper = fit_to_device(dict(optimizer=dict(type="SGD"))).get("type")
    assert [half_type(setting, wrapper) for setting in ("auto", True, False)] == halves


def test_only_cpus_and_cuda_cards_get_channels_last():
    model = build("Supervised")
    assert not model.to("cpu").backbone[1][0].weight.is_contiguous()
    assert model.to("meta").backbone[1][0].weight.is_contiguous()  # it stands in for MPS
    assert model.laid_out(torch.zeros(2, 3, 4, 4).to(memory_format=torch.channels_last)).is_contiguous()


def test_files_on_two_drives_keep_their_whole_paths(monkeypatch):
    monkeypatch.setattr(paths, "os", SimpleNamespace(path=ntpath))
    files = [PureWindowsPath(name) for name in ("C:/pile/a/1.jpg", "D:/card/2.jpg", "C:/pile/b/3.jpg")]
    root = PureWindowsPath(paths.common_folder(files))
    names = [PureWindowsPath(paths.relative_name(file, root)).as_posix() for file in files]
    assert names == ["a/1.jpg", "D:/card/2.jpg", "b/3.jpg"]


@pytest.mark.processes
def test_a_console_in_cp1252_shows_any_name():
    arguments = command("iic/digits", *cfg_options(TINY | {"method": "方法"}))
    result = run(arguments, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert result.returncode == 0, result.stderr
    assert r"\u65b9\u6cd5 on digits" in result.stdout


def test_a_state_from_another_device_keeps_this_ones_kind_of_optimiser_and_layout():
    there = torch.nn.Conv2d(3, 4, 3)
    saved = OptimWrapper(torch.optim.SGD(there.parameters(), 0.1, momentum=0.9))
    saved.update_params(there(torch.rand(1, 3, 3, 3)).sum())
    here = torch.nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
    wrapper = OptimWrapper(torch.optim.SGD(here.parameters(), 0.5, momentum=0.9, fused=True))
    load_optimizer(wrapper, saved.state_dict())
    match_layouts(wrapper.optimizer)
    assert (wrapper.param_groups[0]["fused"], wrapper.param_groups[0]["lr"]) == (True, 0.1)
    momentum = wrapper.optimizer.state[here.weight]["momentum_buffer"]
    assert momentum.stride() == here.weight.stride()
    assert torch.equal(momentum, saved.optimizer.state[there.weight]["momentum_buffer"])


def test_weights_have_the_strides_that_ddp_expects_of_their_gradients():
    model = build("Supervised", dict(type="mmpretrain.ResNet_CIFAR", depth=18, base_channels=16, stem_channels=16))
    shortcut = model.backbone.layer2[0].downsample[0].weight
    assert shortcut.stride() == torch.empty(shortcut.shape, memory_format=torch.channels_last).stride()


def test_only_cuda_gets_copies_that_do_not_block():
    class Copies(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function is torch.Tensor.to:
                blocking.append(not (kwargs or {}).get("non_blocking"))
            return function(*args, **(kwargs or {}))

    blocking = []
    with Copies():
        batch = TrainingImages(dict(type="Digits", known=5)).__getitems__([0, 1])
        build("Supervised").data_preprocessor(batch, training=True)
    assert len(blocking) >= 4
    assert all(blocking)


def test_tf32_is_on_only_where_it_is_asked_for():
    with allowing_tf32():
        assert torch.backends.cuda.matmul.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32


def test_narrow_shortcuts_do_not_crash_the_process_with_avx2():
    script = """
import torch
from methods.walking import build, random_batch
for backbone in (dict(type="RepVGG", arch="A0"), dict(type="ResNet", depth=18, base_channels=4, stem_channels=4)):
    model, batch = build("Supervised", backbone, size=32), random_batch([0, 1, 2] * 3, size=32)
    batch.views[0] = batch.views[0].movedim(2, -1).contiguous().movedim(-1, 2)
    for _ in range(3):
        model.loss(batch)["loss_known"].backward()
"""
    result = run(
        [sys.executable, "-c", script],
        env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "PYTHONPATH": str(ROOT / "tests")},
    )
    assert result.returncode == 0, result.stderr
