"""Take the figures of docs/results.md that need a GPU, and print them as Markdown rows with the card's name.

Each step is an ordinary command, shown before it runs. Repeat this one to go on where it stopped.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import torch

from mmncd import cli
from mmncd.console import exit_on_signals, plain_messages
from mmncd.devices import choose_device
from mmncd.engine.record import digest_of
from mmncd.errors import UserError, first_line
from mmncd.evaluation.tables import markdown_table
from mmncd.files.safe import write_text
from mmncd.files.saved import read_saved

ROOT = Path(__file__).parents[1]
SHORT = ("pretrain.train_cfg.max_epochs=60", "train_cfg.max_epochs=30")
FAST = ("pretrain.train_cfg.max_epochs=100", "train_cfg.max_epochs=200")

TESTS, STEP_TIME, FAILED = "GPU tests", "A step of iic/cifar10", "failed"
# Each run's config and overrides, by the name of its row.
RUNS = {
    "IIC, CIFAR10, 60 + 30 epochs": ("iic/cifar10", *SHORT),
    "UNO v2, CIFAR10, 60 + 30 epochs": ("uno/cifar10", *SHORT),
    "iic/cifar10_fast": ("iic/cifar10_fast",),
    "iic/cifar100_20_fast": ("iic/cifar100_20_fast",),
    "iic/cifar100_50_fast": ("iic/cifar100_50_fast",),
    "iic/cifar100_50_ramp": ("iic/cifar100_50_ramp",),
    "UNO v2, CIFAR100-50, 100 + 200 epochs": ("uno/cifar100_50", *FAST),
}
TARGETS = {
    TESTS: "all pass",
    STEP_TIME: "19 ms on an H100",
    "iic/cifar10_fast": "ACC 99.1 in 10 min",
    "iic/cifar100_20_fast": "ACC 92.4 in 10 min",
    "iic/cifar100_50_fast": "ACC 65.8 in 10 min",
}


def measure(device: torch.device, folder: Path, options: list[str]) -> Iterator[tuple[str, str]]:
    """Each row's name and figure, in order. One that fails says so, and the others are still taken."""
    rows = {TESTS: partial(run_tests, folder)} if device.type == "cuda" else {}
    rows[STEP_TIME] = partial(time_a_step, device, folder, options)
    rows |= {name: partial(train, name, device, folder, options) for name in RUNS}
    for name, take in rows.items():
        try:
            yield name, take()
        except (Exception, SystemExit) as error:  # a command exits once it has said what is wrong
            yield name, f"{FAILED}: {'see above' if isinstance(error, SystemExit) else first_line(error)}"


def run_tests(folder: Path) -> str:
    if not (find_spec("pytest") and find_spec("hypothesis")):
        raise UserError("run pip install pytest hypothesis")
    output = run_once(folder / "tests.txt", "-m", "pytest", "-q", "-m", "gpu", ROOT / "tests/engine/test_fast_path.py")
    return ", ".join(re.findall(r"\d+ (?:passed|skipped)", output.splitlines()[-1]))


def time_a_step(device: torch.device, folder: Path, options: list[str]) -> str:
    speed = (ROOT / "tools/benchmark_speed.py", "step", "iic/cifar10", "--device", device, "--cfg-options", *options)
    times = dict(re.findall(r"^\| (baseline|mmncd) +\| (\S+)", run_once(folder / "step.txt", *speed), re.MULTILINE))
    return f"{times['mmncd']} ms; the baseline takes {times['baseline']}"


def train(name: str, device: torch.device, folder: Path, options: list[str]) -> str:
    (config, *overrides), work_dir = RUNS[name], folder / slug(name)
    arguments = ["train", config, "--work-dir", str(work_dir), "--device", str(device), "--cfg-options"]
    arguments += [f"stages_dir={folder / 'stages'}", *overrides, *options]
    print(f"\n$ mmncd {shlex.join(arguments)}", flush=True)
    cli.run(arguments)
    saved, metrics = read_saved(work_dir / "final.pth"), json.loads((work_dir / "metrics.json").read_bytes())
    minutes = (saved["earlier_seconds"] + saved["seconds"]) / 60
    return f"ACC {metrics['aware/unlabelled_train/acc']:.1f} in {minutes:.1f} min"


def run_once(kept: Path, *arguments: object) -> str:
    """The output of a Python command. If it succeeds, that is kept, and the command never runs again."""
    if not kept.exists():
        command, lines = [sys.executable, *map(str, arguments)], []
        print(f"\n$ {shlex.join(command)}", flush=True)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout or ():
                print(line, end="", flush=True)
                lines.append(line)
        if process.returncode:
            raise UserError(lines[-1] if lines else "see above")
        write_text(kept, "".join(lines))
    return kept.read_text(encoding="utf-8")


def table(card: str, figures: dict[str, str], options: list[str]) -> str:
    rows = [
        [card, name, figures.get(name, "not measured"), TARGETS.get(name, "-")] for name in (TESTS, STEP_TIME, *RUNS)
    ]
    note = f"PyTorch {torch.__version__}. Overrides: {shlex.join(options)}"
    return markdown_table([["Card", "Figure", "Measured", "Target"], *rows]) + f"\n\n{note}\n"


def slug(text: str) -> str:
    return re.sub(r"\W+", "_", text.lower()).strip("_")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", default="data", metavar="DIR", help="where CIFAR lies, or is downloaded to")
    parser.add_argument("--work-dir", default="work_dirs/reproduce", metavar="DIR", help="default: %(default)s")
    parser.add_argument("--device", metavar="NAME", help="default: the GPU; without one, nothing is measured")
    parser.add_argument(
        "--cfg-options", nargs="+", default=[], metavar="KEY=VALUE", help="for a trial: data.limit=1024"
    )
    args = parser.parse_args()
    options = [f"data.root={args.data}", *args.cfg_options]
    figures: dict[str, str] = {}
    with plain_messages(debug=False):
        device = choose_device(args.device)
    if device.type != "cuda" and not args.device:
        print(f"There is no CUDA device, so nothing is measured.\n\n{table('-', figures, options)}")
        return
    card = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    # A trial's figures, or another card's, must not pass for these.
    folder = Path(
        args.work_dir, slug(card) + (f"_{digest_of({'options': args.cfg_options})}" if args.cfg_options else "")
    )
    try:
        for name, figure in measure(device, folder, options):
            figures[name] = figure
            write_text(folder / "rows.md", table(card, figures, options))
            print(f"\n| {card} | {name} | {figure} | {TARGETS.get(name, '-')} |", flush=True)
    finally:
        print(f"\n{table(card, figures, options)}")
    sys.exit(any(figure.startswith(FAILED) for figure in figures.values()))


if __name__ == "__main__":
    exit_on_signals()
    main()
