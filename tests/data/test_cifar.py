import hashlib
import os
import pickle
import shutil
import socket
import sys
import tarfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from runpy import run_path
from threading import Thread

import numpy as np
import pytest
import torch
from helpers import ROOT, cfg_options, command, run, train
from piles import write_dinov2

from mmncd import UserError
from mmncd.data.cifar import read_cifar10, read_cifar100
from mmncd.data.datasets import EvaluationImages
from mmncd.pretrained.weights import read_weights
from mmncd.registry import MODELS

RED = np.repeat(np.array([[255, 0, 0]], np.uint8), 1024, axis=1)  # the red plane comes first


def write_files(folder, files):
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(pickle.dumps(content, protocol=4))
    return folder


def write_cifar10(root):
    batch = {"data": RED.repeat(10, axis=0), "labels": list(range(10))}
    files = {name: batch for name in ["test_batch", *(f"data_batch_{number}" for number in range(1, 6))]}
    return write_files(Path(root, "cifar-10-batches-py"), files | {"batches.meta": {"label_names": list("abcdefghij")}})


@pytest.fixture
def served(tmp_path):
    """The address and checksum of a tiny CIFAR-10 archive on a local server."""
    with tarfile.open(tmp_path / "cifar.tar.gz", "w:gz") as tar:
        tar.add(write_cifar10(tmp_path), "cifar-10-batches-py")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        md5 = hashlib.md5((tmp_path / "cifar.tar.gz").read_bytes()).hexdigest()
        yield f"http://127.0.0.1:{server.server_port}/cifar.tar.gz", md5
        server.shutdown()


def test_it_is_downloaded_with_a_progress_bar(served, capsys):
    source = read_cifar10("data", *served)
    assert (source.train.images.shape, source.classes[2]) == ((50, 3, 32, 32), "c")
    assert "100%" in capsys.readouterr().err


def test_a_download_with_another_checksum_is_refused(served):
    with pytest.raises(UserError, match="wrong checksum"):
        read_cifar10("data", served[0], md5="0" * 32)
    assert not Path("data/cifar-10-batches-py").exists()
    assert len(read_cifar10("data", *served).test.images) == 10  # so the bad download was not kept


def test_weights_whose_download_is_cut_off_are_fetched_again(served, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", "cache")
    url, file = served[0].replace("cifar.tar.gz", "weights.pth"), tmp_path / "weights.pth"
    torch.save({"fc": torch.ones(999)}, file)
    whole = file.read_bytes()
    file.write_bytes(whole[:2000])
    with pytest.raises(UserError, match="cut off"):
        read_weights(url)
    file.write_bytes(whole)
    assert read_weights(url)["fc"].sum() == 999
    (cached,) = Path("cache").rglob("*.pth")
    cached.write_bytes(whole[:2000])  # as an earlier release may have left it
    assert read_weights(url)["fc"].sum() == 999


def test_without_a_network_the_error_says_which_file_to_put_where(served, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/cifar.tar.gz"
        with pytest.raises(UserError, match=rf"{url}.*put it at data/cifar-10-python\.tar\.gz"):
            read_cifar10("data", url)
        shutil.copy(tmp_path / "cifar.tar.gz", "data/cifar-10-python.tar.gz")
        assert len(read_cifar10("data", url, served[1]).test.images) == 10


def test_the_cifar10_config_trains_on_a_copy_with_one_warning(caplog):
    caplog.set_level("INFO", "mmncd")
    write_cifar10("data")
    options = {"data.limit": 2, "train_cfg.max_epochs": 1, "pretrain.train_cfg.max_epochs": 1}
    options |= {"model.backbone.base_channels": 4, "model.backbone.stem_channels": 4, "model.head.projector": (8, 8)}
    assert "agnostic/all_test/acc" in train(config="iic/cifar10", base=options)
    assert caplog.text.count("differs from the official files") == 1
    assert "The recipe differs from the published one (data.limit, " in caplog.text


def test_a_generalised_config_trains_on_a_copy():
    write_cifar10("data")
    options = {"model.backbone.name": str(write_dinov2("vit", depth=3, patch=56)), "train_cfg.max_epochs": 1}
    options |= {"train_dataloader.batch_size": 16, "train_dataloader.num_workers": 0}
    assert "generalised/all/acc" in train(config="simgcd/cifar10", base=options)


def test_the_cpu_configs_share_one_pretraining():
    write_cifar10("data")
    for method in ("iic", "uno", "kmeans"):
        train(method, config=f"{method}/cifar10_cpu", base={"train_cfg.max_epochs": 1})
    assert len(list(Path("work_dirs/stages").iterdir())) == 1


@pytest.mark.processes
def test_reproduce_prints_its_rows_and_goes_on_where_it_stopped():
    write_cifar10("data")
    small = {"model.backbone._delete_": True, "model.backbone.type": "SmallConvNet", "model.head.projector": None}
    small |= {"pretrain.train_cfg.max_epochs": 1, "train_cfg.max_epochs": 9, "train_dataloader.batch_size": 10}
    arguments = command(
        "--device", "cpu", *cfg_options(small | {"data.type": "CIFAR10", "data.known": 5}), tool="reproduce"
    )
    first, again = run(arguments), run(arguments)
    assert again.returncode == 0, again.stderr
    rows = next(Path("work_dirs").rglob("rows.md")).read_text()
    assert rows in first.stdout
    assert rows in again.stdout
    assert (rows.count("| cpu "), rows.count("| ACC "), rows.count("not measured")) == (9, 10, 1)  # the GPU tests
    assert "benchmark_speed" in first.stdout
    assert "benchmark_speed" not in again.stdout
    assert "Training the" not in again.stdout


def test_reproduce_takes_the_figures_that_it_can():
    tool = run_path(str(ROOT / "tools/reproduce.py"))["measure"]

    def failing(*arguments):
        raise UserError("1 failed, 20 passed")

    tool.__globals__.update(run_once=failing, train=lambda name, *rest: "ACC 1")
    figures = [figure for _, figure in tool(torch.device("cuda"), Path(), [])]
    assert figures == ["failed: 1 failed, 20 passed"] * 2 + ["ACC 1"] * 7


@pytest.mark.processes
def test_make_reproduce_measures_nothing_without_a_card():
    result = run(
        ["make", "-C", ROOT, "reproduce", f"PYTHON={sys.executable}"], env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    )
    assert result.stdout.count("not measured") == 9, result.stderr


def test_cifar100_has_its_own_file_names():
    batch = {"data": RED.repeat(2, axis=0), "fine_labels": [1, 0]}
    write_files(
        Path("data/cifar-100-python"), {"train": batch, "test": batch, "meta": {"fine_label_names": ["a", "b"]}}
    )
    assert read_cifar100("data").train.truth.tolist() == [1, 0]


def test_a_red_image_reaches_the_backbone_as_red():
    write_cifar10("data")
    batch = EvaluationImages(dict(type="CIFAR10", root="data", known=5)).__getitems__([0])
    preprocessor = MODELS.build(dict(type="MultiView", canvas=32, size=32, mean=[0] * 3, std=[1] * 3))
    assert preprocessor(batch)["inputs"].views[0].mean((0, 1, 3, 4)).tolist() == [1, 0, 0]


def test_a_file_cannot_run_code():
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("it_ran",)

    (write_cifar10("data") / "test_batch").write_bytes(pickle.dumps({"data": Payload()}))
    with pytest.raises(UserError, match=r"test_batch.*mkdir"):
        read_cifar10("data")
    assert not Path("it_ran").exists()


def test_a_truncated_file_is_named():
    path = write_cifar10("data") / "data_batch_3"
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(UserError, match="data_batch_3 is not a sound CIFAR file"):
        read_cifar10("data")
