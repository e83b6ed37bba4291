"""`--method iic` and `--method selex`, which tune the backbone."""

import logging
import re
import shutil
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import run
from piles import COLOURS, KNOWN, labels_in, table, write_dinov2, write_images, write_inputs

import mmncd
from mmncd.embedding.encoder import Encoder
from mmncd.project import tuned
from mmncd.project.features import encoder_entries
from mmncd.project.store import Store
from mmncd.tuning import recipes, training
from mmncd.tuning.halves import BLOCKS, VIEWS, Front, thinned, unpacked

ARGUMENTS = ["discover", "known", "pile", "--out", "out", "--backbone", "tiny", "--method", "iic"]


@pytest.fixture(autouse=True)
def inputs(in_a_folder_of_its_own, monkeypatch):
    write_inputs(".")
    write_dinov2("tiny", depth=3)
    monkeypatch.setattr(recipes, "EPOCHS", (3, 3))


@pytest.fixture
def verdict(monkeypatch):
    """Colours are too easy to tell two networks apart by, so the check's outcome is set."""

    def make(is_better):
        score, leads = tuned._score, cycle([not is_better, is_better])
        monkeypatch.setattr(tuned, "_score", lambda *given: (score(*given)[0], next(leads)))

    return make


def weights_in(folder="out"):
    return encoder_entries(store := Store(Path(folder)), store.load().settings.fingerprint)["state_dict"]


def assert_sorted(labels):
    pairs = {(Path(path).parent.name, label) for path, label in labels.items()}
    assert len(pairs) == len({truth for truth, _ in pairs}) == len({label for _, label in pairs})


@pytest.mark.parametrize("method", ["iic", "selex"])
def test_the_last_block_is_tuned_and_every_later_command_uses_it(method, verdict):
    verdict(is_better=True)
    summary = mmncd.discover("known", "pile", "out", backbone="tiny", method=method)
    assert (summary["method"], summary["tuned"], len(mmncd.history("out"))) == (method, True, 1)
    assert not Path("out", tuned.FOLDER).exists()
    assert_sorted(labels_in())
    frozen, now = Encoder("tiny").entries()["state_dict"], weights_in()
    assert {name.split(".")[4] for name in frozen if not frozen[name].equal(now[name])} == {"2"}

    write_images("later/cyan", COLOURS["cyan"], 4, seed=5)
    assert mmncd.NCDInferencer("out")._model.network.entries()["state_dict"].keys() == now.keys()
    assert not np.allclose(mmncd.embed(["later"], "out"), mmncd.embed(["later"], "tiny"), atol=1e-4)
    assert mmncd.refit("out", add="later")["tuned"]
    assert all(now[name].equal(value) for name, value in weights_in().items())
    assert_sorted(labels_in())
    assert not mmncd.refit("out", method="prototypes")["tuned"]
    assert all(frozen[name].equal(value) for name, value in weights_in().items())


def test_the_frozen_result_stays_if_tuning_does_harm(monkeypatch, caplog):
    mmncd.discover("known", "pile", "frozen", backbone="tiny")

    def blinded(encoder, *arguments):
        encoder.backbone.network["vit"].patch_embed["projection"].weight.data *= 1e-9
        return encoder

    monkeypatch.setattr(tuned, "tune", blinded)
    with caplog.at_level(logging.INFO, "mmncd"):
        assert not mmncd.discover("known", "pile", "out", backbone="tiny", method="iic")["tuned"]
    assert re.search(r"frozen network gets 100.0% right, and the tuned one \d\d?\.\d%.*frozen one is used", caplog.text)
    assert labels_in() == labels_in("frozen/assignments.csv")


def test_refit_tunes_on_answers_but_not_on_those_held_back_and_is_one_step(monkeypatch, verdict):
    mmncd.discover("known", "pile", "out", backbone="tiny")
    verdict(is_better=True)
    answers, lessons = {f"cyan/{number}.png": "sky" for number in range(5)}, []
    monkeypatch.setattr(tuned, "tune", lambda *given: lessons.append(given[1]) or training.tune(*given))
    assert mmncd.refit("out", corrections=table("path label", answers), method="iic")["tuned"]
    (lesson,) = lessons
    assert lesson.num_known == len(KNOWN) + 1
    assert 0.7 * 37 < lesson.is_labelled.sum() < 0.9 * 37
    assert {label for path, label in labels_in().items() if path.startswith("cyan")} == {"sky"}
    mmncd.undo("out")
    assert not Store(Path("out")).load().settings.is_tuned


def test_a_class_whose_photos_are_away_stops_it_before_any_work():
    mmncd.discover("known", "pile", "out", backbone="tiny")
    shutil.rmtree("pile/cyan")
    with pytest.raises(mmncd.UserError, match="none of new_01 is there"):
        mmncd.refit("out", method="iic")
    assert len(mmncd.history("out")) == 1


def test_any_backbone_with_blocks_is_tuned_within_the_budget(monkeypatch, verdict, capsys):
    verdict(is_better=True)
    monkeypatch.setattr(training, "BUDGET", 40 * 2 * VIEWS * 3 * 14 * 14)
    backbone = write_dinov2("registers", kind="dinov2_with_registers", depth=2)
    assert mmncd.discover("known", "pile", "out", backbone=backbone, method="iic")["tuned"]
    assert re.search(r"Embedding views for tuning: 100%.* 40/40", capsys.readouterr().err)


def test_the_two_halves_give_the_encoders_features():
    encoder, squares = Encoder("tiny", 56), np.random.default_rng(0).integers(256, size=(2, 3, 56, 56), dtype=np.uint8)
    front = Front(encoder)
    views = torch.from_numpy(np.stack([unpacked(row, front.shape) for row in front.describe(squares)])).float()
    features = encoder.backbone.end(views[:, 0, 0], BLOCKS)
    assert np.allclose(features.detach(), encoder.describe(squares), atol=2e-3)
    assert not torch.allclose(views[:, 0], views[:, 1], atol=0.1)
    numbered = torch.arange(-5, 64.0).view(1, 1, -1, 1)
    kept = thinned(numbered, 64).flatten().long()
    assert kept[:5].tolist() == [-5, -4, -3, -2, -1]
    assert (kept[5:] // 16 * 4 + kept[5:] % 8 // 2).tolist() == list(range(16))


@pytest.mark.processes
def test_it_resumes_after_a_kill_and_runs_under_torchrun():
    def command(epochs, *launcher):
        Path("longer.py").write_text(f"from mmncd.tuning import recipes\nrecipes.EPOCHS = {epochs}, {epochs}")
        return [sys.executable, *launcher, "-m", "mmncd", *ARGUMENTS, "--import", "longer.py"]

    with subprocess.Popen(command(200), stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(Path("out").glob(".tuning/*/epoch_*.pth")):
            time.sleep(0.01)
        process.kill()
    assert not Path("out/assignments.csv").exists()
    again = run(command(200))
    assert again.returncode == 0, again.stderr
    assert "Resuming after epoch" in again.stdout
    assert "views for tuning" not in again.stderr

    shared = run([*command(3, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"), "--overwrite"])
    assert shared.returncode == 0, shared.stderr
    assert shared.stdout.count("labels that were held back") == 1
    assert_sorted(labels_in())
