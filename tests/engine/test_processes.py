"""Real processes: torchrun, signals, kills and a full disk. Each costs seconds, so each test checks several things."""

import json
import os
import resource
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import plugins
import pytest
import torch
from helpers import ROOT, TINY, cfg_options, command, run, same_weights, train, weights

import mmncd
from mmncd import UserError
from mmncd.files.safe import locked
from mmncd.ops.sinkhorn import sinkhorn

pytestmark = [
    pytest.mark.processes,
    pytest.mark.skipif(torch.cuda.is_available(), reason="bit-for-bit checks hold on a CPU"),
]
FRAGILE = {"default_hooks.mishap.type": "Mishap", "default_hooks.checkpoint.interval": 1, "train_cfg.max_epochs": 5}


def training(options=FRAGILE, processes=1, work_dir="run"):
    arguments = ["iic/digits", "--work-dir", work_dir, "--import", ROOT / "tests/plugins.py"]
    return command(*arguments, *cfg_options(TINY | options), processes=processes)


@contextmanager
def started(arguments):
    streams = dict(stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    with subprocess.Popen(arguments, start_new_session=True, **streams) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(path, process):
    while not Path(path).exists():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.05)


def test_two_processes_agree_count_each_image_once_and_survive_the_death_of_one():
    options = FRAGILE | {"data.limit": 11, "train_dataloader.batch_size": 5, "default_hooks.witness.type": "Witness"}
    options |= {"pretrain.train_dataloader.batch_size": 3, "val_dataloader.batch_size": 4}
    unbroken = run(training(options | {"stages_dir": "other_stages"}, 2, "unbroken"))
    assert unbroken.returncode == 0, unbroken.stderr
    assert unbroken.stdout.count("| protocol ") == 1
    first, second = torch.load("witness0.pth"), torch.load("witness1.pth")
    assert same_weights(first["weights"], second["weights"])
    scores = torch.rand(2, 1, 12, 5, generator=torch.Generator().manual_seed(0))
    together = torch.cat([first["targets"], second["targets"]], dim=2)
    torch.testing.assert_close(together, sinkhorn(scores, torch.ones(12, dtype=torch.bool)))

    metrics = json.loads(Path("unbroken/metrics.json").read_text())
    assert mmncd.test("iic/digits", "unbroken/final.pth", "alone", options=TINY | options) == metrics
    hits = metrics["aware/unlabelled_train/acc"] * 11 / 100
    assert hits == pytest.approx(round(hits))

    Path("mishap").write_text("kill_second 3")
    assert run(training(options, 2)).returncode != 0  # and it does not hang
    Path("mishap").write_text("hang 4")
    with started(training(options, 2)) as torchrun:
        wait_for("hanging1", torchrun)
        torchrun.kill()
        assert "Resuming after epoch 3" in torchrun.communicate(timeout=60)[0]  # its orphans have ended too
    Path("mishap").unlink()
    assert run(training(options, 2)).returncode == 0
    assert same_weights(weights("run"), weights("unbroken"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_with_advice_and_frees_its_lock(number):
    Path("mishap").write_text("hang 3")
    with started(training()) as process:
        wait_for("hanging0", process)
        with pytest.raises(UserError, match="Another run is writing"):
            train("run", FRAGILE)
        os.killpg(process.pid, number)
        output = process.communicate(timeout=60)[0]
    assert process.returncode == 128 + number
    assert "Run the same command" in output
    assert "Traceback" not in output
    Path("mishap").unlink()
    assert train("run", FRAGILE) == train("unbroken", FRAGILE)


def test_a_run_waits_for_another_that_is_training_their_shared_stage():
    train("first")
    (stage,) = Path("work_dirs/stages").iterdir()
    with started(training({})) as process:
        with locked(stage):
            assert process.stdout.readline().startswith("Computing on cpu")
            assert process.stdout.readline().startswith("Waiting for another run")
        assert "Reusing the finished pretrain stage" in process.communicate(timeout=300)[0]


def test_a_full_disk_keeps_the_last_good_checkpoint():
    Path("mishap").write_text("interrupt 3")
    with pytest.raises(plugins.Interrupted):
        train("run", FRAGILE)
    Path("mishap").unlink()
    room = Path("run/epoch_3.pth").stat().st_size // 2
    result = run(training(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert result.returncode == 1
    assert result.stderr.startswith("Error: Cannot write ")
    assert sorted(path.name for path in Path("run").glob("*epoch*")) == ["epoch_2.pth", "epoch_3.pth"]
    assert train("run", FRAGILE) == train("unbroken", FRAGILE)


def test_a_short_soak():
    result = run(command("--kills", 3, "--seed", 4, "--", "iic/digits", *cfg_options(TINY), tool="soak"))
    assert result.returncode == 0, result.stderr
    assert "kill 3" in result.stdout
    assert result.stdout.endswith("finished with the weights of the unbroken run\n")


def test_machines_that_do_not_share_the_stages_are_refused_at_the_start():
    Path("elsewhere.py").write_text(
        "import os\nos.makedirs(os.environ['RANK'], exist_ok=True)\nos.chdir(os.environ['RANK'])"
    )
    result = run([*training(processes=2, work_dir=Path("run").absolute()), "--import", Path("elsewhere.py").absolute()])
    assert "Set stages_dir to a folder that all machines share" in result.stderr
    assert not list(Path().rglob("*.pth"))
