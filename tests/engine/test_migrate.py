"""What earlier releases left in work directories goes on. The fixtures are theirs: never write them again."""

import json
import os
import shutil
from pathlib import Path

import plugins
import pytest
import torch
from helpers import FIXTURES

import mmncd
from mmncd import UserError
from mmncd.engine import migrate
from mmncd.engine.code import describe_code
from mmncd.engine.config import load_config
from mmncd.engine.record import Record
from mmncd.engine.stages import expand, task_of
from mmncd.engine.work_dir import stage_folder
from mmncd.files.saved import read_saved

FIRST, SECOND = FIXTURES / "format_1/work_dir", FIXTURES / "format_1/revision_2"
UNFINISHED = shutil.ignore_patterns("final.pth", "metrics.json")


def restore(fixture, folder, **settings):
    """A copy, as a later release finds it: that release's version is not the recorded one."""
    shutil.copytree(fixture, folder, **settings)
    for file in Path(folder).rglob("settings.json"):
        file.write_text(file.read_text().replace(f'"{mmncd.__version__}"', '"the one before"'))


def record(folder="run"):
    return json.loads(Path(folder, "settings.json").read_text())


@pytest.fixture(autouse=True)
def with_the_log(caplog):
    caplog.set_level("INFO", "mmncd")


@pytest.mark.parametrize("fixture", [FIRST, SECOND / "run", FIXTURES / "format_2/run"])
def test_a_run_resumes_and_a_finished_one_keeps_its_figures(fixture, caplog):
    restore(fixture, "run", ignore=UNFINISHED)
    for _ in range(2):
        mmncd.train("run/config.py", "run")
    assert "Resuming after epoch 2" in caplog.text
    assert record()["format_version"] == 2
    with pytest.raises(UserError, match="num_novel was 5 and is now 8"):
        mmncd.train("run/config.py", "run", options={"model.num_novel": 8})
    restore(fixture, "finished")
    assert mmncd.train("run/config.py", "finished") == json.loads((fixture / "metrics.json").read_text())


def test_a_run_keeps_the_defaults_that_it_started_with():
    shutil.copytree(SECOND / "run", "run", ignore=UNFINISHED)
    with pytest.raises(UserError, match=r"ramp was .* and is now 1"):
        mmncd.train("run/config.py", "run", options={"model.losses.inter.ramp": 1})
    mmncd.train("run/config.py", "run")
    assert record()["defaults"] == {"model.losses.inter.ramp": 0, "param_scheduler.floor": 0.001}
    ours, theirs = (read_saved(folder / "final.pth")["state_dict"] for folder in (Path("run"), SECOND / "run"))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)


def test_a_run_of_several_processes_keeps_its_batches():
    content = record(SECOND / "run")
    content["settings"]["processes"] = 4
    defaults = migrate.record_of_format_1(content, 0, has_checkpoints=False).defaults
    assert defaults == {"split_batch": False, "pretrain.split_batch": False}


def test_a_run_resumes_with_settings_that_its_release_did_not_record(caplog):
    shutil.copytree(FIRST, "run", ignore=UNFINISHED)
    os.utime("run/settings.json", (0, 0))
    options = {"train_dataloader.dataset": dict(type="FewerLabels", share=0.2)}
    with pytest.raises(UserError, match="other code made: plugins"):  # it was saved after the run began
        mmncd.train("run/config.py", "run", options=options)
    os.utime("run/settings.json")
    mmncd.train("run/config.py", "run", options=options)
    assert "Resuming after epoch 2" in caplog.text
    assert "did not record train_dataloader.dataset.type" in caplog.text


@pytest.mark.parametrize("fixture", [SECOND, FIXTURES / "format_2"])
def test_a_pretraining_outlives_an_upgrade(fixture, caplog):
    restore(fixture / "stages", "work_dirs/stages")
    for name in ("run", "another"):
        mmncd.train(fixture / "run/config.py", name)
    assert caplog.text.count("Reusing the finished pretrain stage") == 2


@pytest.mark.parametrize(("started", "is_reused"), [(0, False), (4e9, True)])
def test_but_not_an_edit_of_the_users_code_since_it_started(started, is_reused):
    (folder,) = shutil.copytree(SECOND / "stages", Path("stages")).iterdir()
    os.utime(folder / "final.pth", (started, started))
    settings = expand(cfg := load_config(SECOND / "run/config.py"), task_of(cfg)).previous.settings
    with_own_code = Record(settings, describe_code([plugins.Selective]))
    assert (stage_folder(Path("stages"), "pretrain", with_own_code) == folder) == is_reused
