"""Kill a training run at random moments, and check that it still ends with the weights of an unbroken one.

python tools/soak.py [--kills 30] [--processes 2] [--seed 0] [-- CONFIG --cfg-options ...]
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

from mmncd.files.saved import read_saved

SHORT_RUN = [
    "iic/digits",
    "--cfg-options",
    "data.limit=128",
    "pretrain.train_cfg.max_epochs=8",
    "train_cfg.max_epochs=8",
]

# When to kill, by a file that appears then. "At random" waits a random time after training starts.
MOMENTS = {
    "at random": "run/mmncd.log",
    "while writing a pretraining checkpoint": "work_dirs/stages/*/.epoch_*.partial",
    "between the stages": "work_dirs/stages/*/final.pth",
    "while writing a discovery checkpoint": "run/.epoch_*.partial",
    "while writing final.pth": "run/.final.pth.partial",
}


class Run:
    """One command, started again and again in one folder."""

    def __init__(self, folder: Path, command: list[str]) -> None:
        self.folder, self.command = folder, command

    def attempt(self, should_kill: Callable[[], bool] = lambda: False) -> bool:
        """Run until `should_kill`. Returns whether it finished first."""
        self.folder.mkdir(exist_ok=True)
        with tempfile.TemporaryFile("w+") as log:
            process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log, start_new_session=True)
            while process.poll() is None:
                if should_kill():
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
                    return False
                time.sleep(0.001)
            if process.returncode:
                log.seek(0)
                sys.exit(f"The run failed:\n{log.read()}")
        return True

    def after(self, pattern: str, delay: float) -> Callable[[], bool]:
        """A test that holds from `delay` seconds after a file that matches `pattern` is next written."""
        started, deadline = time.time(), None

        def has_come() -> bool:
            nonlocal deadline
            if deadline is None and self.last_written(pattern) > started:
                deadline = time.time() + delay
            return deadline is not None and time.time() >= deadline

        return has_come

    def last_written(self, pattern: str) -> float:
        try:
            return max((path.stat().st_mtime for path in self.folder.glob(pattern)), default=0)
        except FileNotFoundError:  # renamed into place just now, so it was there a moment ago
            return time.time()

    def require_same_result(self, other: "Run") -> None:
        mine, theirs = (read_saved(run.folder / "run/final.pth")["state_dict"] for run in (self, other))
        differing = [name for name in theirs if not torch.equal(mine[name], theirs[name])]
        if differing or len({(run.folder / "run/metrics.json").read_text() for run in (self, other)}) > 1:
            sys.exit(f"The result differs from the unbroken run's, in {differing or 'metrics.json'}.")
        print("finished with the weights of the unbroken run", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("arguments", nargs="*", default=SHORT_RUN, help="for tools/train.py, with absolute paths")
    args = parser.parse_args()
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        f"--nproc-per-node={args.processes}",
    ]
    command = [sys.executable, *(torchrun if args.processes > 1 else []), "-m", "mmncd", "train", *args.arguments]
    command += ["--work-dir", "run", "--cfg-options", "default_hooks.checkpoint.interval=1"]
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # only a CPU repeats itself bit for bit
    dice = random.Random(args.seed)

    with tempfile.TemporaryDirectory() as folder:
        unbroken, broken = Run(Path(folder, "unbroken"), command), Run(Path(folder, "broken"), command)
        unbroken.attempt()
        duration = unbroken.last_written("run/metrics.json") - unbroken.last_written("run/settings.json")
        kills = 0
        while kills < args.kills:
            moment = "at random" if dice.random() < 0.5 else dice.choice(list(MOMENTS)[1:])
            delay = dice.uniform(0, duration) if moment == "at random" else 0
            if broken.attempt(broken.after(MOMENTS[moment], delay)):
                broken.require_same_result(unbroken)
                shutil.rmtree(broken.folder)
            else:
                kills += 1
                print(f"kill {kills}: {moment}" + (f", after {delay:.1f} s" if delay else ""), flush=True)
        broken.attempt()
        broken.require_same_result(unbroken)


if __name__ == "__main__":
    main()
