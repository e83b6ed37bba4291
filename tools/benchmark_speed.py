"""Measure a config's last stage beside a baseline, on the GPU if there is one.

step      whole training steps
data      the batches alone: reading, then reading and augmenting
overhead  a whole run: the share of it spent outside steps (no baseline)

The baseline is the same model as the authors of IIC run it: per-image torchvision transforms in as many workers,
the default memory layout, and no compiling, fused optimiser or CUDA graph. Each row has a fresh process.
"""

import argparse
import multiprocessing
import os
import random
import resource
import tempfile
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from itertools import pairwise
from statistics import fmean, median
from typing import Any

import torch
from mmengine.config import DictAction
from mmengine.hooks import Hook
from mmengine.runner import Runner
from PIL import Image, ImageFilter, ImageOps
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms as tv

from mmncd.console import plain_messages
from mmncd.data.decode import holds_paths
from mmncd.devices import choose_device, current_device, device_name, using_device
from mmncd.engine.config import load_config
from mmncd.engine.optimizers import half_type
from mmncd.engine.runner import build_runner
from mmncd.engine.stages import expand, task_of
from mmncd.evaluation.tables import markdown_table
from mmncd.ops.precision import computing_in
from mmncd.structures import Batch

COLOUR_CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "ColorJitter": tv.ColorJitter(0.4, 0.4, 0.2, 0.1),
    "Solarize": lambda image: ImageOps.solarize(image, random.randint(0, 256)),
    "Equalize": ImageOps.equalize,
    "Grayscale": tv.Grayscale(3),
    "GaussianBlur": lambda image: image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2))),
}


class PerImageViews(Dataset):
    """The baseline's data: a config's views, made one image at a time."""

    def __init__(self, images: Any, labels: Any, preprocessor: dict[str, Any]) -> None:
        self.images, self.labels = images, labels
        self.pipelines = [self._pipeline(view, preprocessor) for view in preprocessor["views"].values()]

    @staticmethod
    def _pipeline(view: dict[str, Any], preprocessor: dict[str, Any]) -> tv.Compose:
        size, crop = view.get("size", preprocessor["size"]), view["crop"]
        cut = tv.RandomResizedCrop(size, crop["area"])
        if shift_prob := crop.get("shift_prob"):
            cut = tv.RandomChoice([tv.RandomCrop(size, crop["shift"]), cut], [shift_prob, 1 - shift_prob])
        colour = [tv.RandomApply([COLOUR_CHANGES[step["type"]]], step["prob"]) for step in view["colour"]]
        normalise = tv.Normalize(preprocessor["mean"], preprocessor["std"])
        return tv.Compose([cut, tv.RandomHorizontalFlip(), *colour, tv.ToTensor(), normalise])

    def __getitem__(self, row: int) -> tuple[list[torch.Tensor], int, int]:
        if holds_paths(self.images):
            image = Image.open(os.fsdecode(self.images[row])).convert("RGB")
        else:
            image = Image.fromarray(self.images[row].transpose(1, 2, 0))
        return [torch.stack([pipeline(image), pipeline(image)]) for pipeline in self.pipelines], self.labels[row], row


class Finished(Exception):
    """The stopwatch has all that it needs."""


class Stopwatch(Hook):
    """Times `steps` steps after `warmup` others, then ends the run."""

    def __init__(self, warmup: int, steps: int) -> None:
        self.marks, self.count = {warmup: 0.0, warmup + steps: 0.0}, 0

    def after_train_iter(self, *args: Any, **kwargs: Any) -> None:
        self.count += 1
        if self.count in self.marks:
            if current_device().type != "cpu":
                torch.accelerator.synchronize()
            self.marks[self.count] = time.time()
        if self.count == max(self.marks):
            raise Finished


class StepLog(Hook):
    """Notes when each step starts and ends. An epoch's last step waits for the device, so none of its work is lost."""

    def __init__(self) -> None:
        self.starts: list[float] = []
        self.ends: list[float] = []

    def before_train_iter(self, *args: Any, **kwargs: Any) -> None:
        self.starts.append(time.perf_counter())

    def after_train_iter(self, *args: Any, **kwargs: Any) -> None:
        self.ends.append(time.perf_counter())


def prepare(args: argparse.Namespace, work_dir: str) -> tuple[Runner, Any]:
    """The last stage's Runner, from untrained weights, and the task."""
    cfg = load_config(args.config, {"train_dataloader.num_workers": args.workers, **args.cfg_options})
    cfg.merge_from_dict({"work_dir": work_dir, "stages": [], "launcher": "none"})
    task = task_of(cfg)
    return build_runner(expand(cfg, task).cfg), task


def forever(loader: Iterable[Any]) -> Generator[Any, None, None]:
    while True:
        yield from loader


def baseline_steps(runner: Runner, task: Any, args: argparse.Namespace) -> Generator[Any, None, None]:
    ours, model = runner.train_dataloader, runner.model
    model.use_channels_last(False)
    images, labels = task.training_images("all")
    dataset = PerImageViews(images, labels, runner.cfg.model.data_preprocessor)
    loader = DataLoader(
        dataset, batch_sampler=ours.batch_sampler, num_workers=args.workers, pin_memory=model.epoch.is_cuda
    )
    settings = {key: value for key, value in runner.cfg.optim_wrapper.optimizer.items() if key != "fused"}
    optimizer = runner.build_optim_wrapper({**runner.cfg.optim_wrapper, "optimizer": settings})
    for hook in runner.hooks:
        if hasattr(hook, "assign"):
            hook.before_train(runner)
    model.start_epoch(0, runner.max_epochs)
    for batch in forever(loader):
        views, labels, ids = model.data_preprocessor.cast_data(batch)
        if args.mode == "step":
            with computing_in(half_type("auto", type(optimizer).__name__)):
                losses = model(Batch([view.transpose(0, 1) for view in views], labels, ids), mode="loss")
            optimizer.update_params(model.parse_losses(losses)[0])
        yield


def measure(args: argparse.Namespace, name: str, launched: float) -> list[float]:
    """One contender's figures, in the order of the table's columns."""
    multiprocessing.set_start_method("fork", force=True)
    watch = Stopwatch(args.warmup, args.steps)
    with using_device(args.device), tempfile.TemporaryDirectory() as work_dir, suppress(Finished):
        runner, task = prepare(args, work_dir)
        if name == "mmncd" and args.mode == "step":
            runner.register_hook(watch)
            runner.train()
            raise SystemExit("The run ended before the measurement. Lower --steps.")
        steps = baseline_steps(runner, task, args) if name == "baseline" else forever(runner.train_dataloader)
        with closing(steps):  # a worker's memory is on record once it has ended
            for batch in steps:
                if name == "mmncd":
                    runner.model.data_preprocessor(batch, training=True)
                watch.after_train_iter()
    started, ended = watch.marks.values()
    step = (ended - started) / args.steps
    on_host = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    on_gpu = torch.cuda.max_memory_allocated(args.device) if args.device.type == "cuda" else 0
    return [1e3 * step, runner.train_dataloader.batch_size / step, on_host / 2**10, on_gpu / 2**20, started - launched]


def compare(args: argparse.Namespace) -> list[list[str]]:
    names = ["baseline", *(["mmncd, reading only"] if args.mode == "data" else []), "mmncd"]
    cfg = load_config(args.config, args.cfg_options)
    if any("pipeline" in cfg.data.views[name] for name in cfg.model.views):
        names.remove("baseline")  # these views are made as the baseline's are
    results: dict[str, list[list[float]]] = {name: [] for name in names}
    for name in names * args.rounds:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results[name].append(pool.submit(measure, args, name, time.time()).result())
    rows = [["", "ms a step", "images/s", "peak host MiB", "peak GPU MiB", "s to full speed", "ms in each round"]]
    for name, rounds in results.items():
        medians = [f"{median(column):.1f}" for column in zip(*rounds, strict=True)]
        rows.append([name, *medians, ", ".join(f"{step:.1f}" for step, *_ in rounds)])
    return rows


def measure_overhead(args: argparse.Namespace) -> list[list[str]]:
    """Between one step's end and the next one's start lie batching, logging, evaluation and checkpoints."""
    log = StepLog()
    with using_device(args.device), tempfile.TemporaryDirectory() as work_dir:
        runner, _ = prepare(args, work_dir)
        runner.register_hook(log, "HIGHEST")
        runner.train()
        log.starts.append(time.perf_counter())
    count, rows = len(log.ends), [["steps", "ms in a step", "ms between steps", "share outside steps"]]
    for first, last in [*pairwise(count * fifth // 5 for fifth in range(6)), (0, count)]:
        inside = fmean(log.ends[step] - log.starts[step] for step in range(first, last))
        outside = fmean(log.starts[step + 1] - log.ends[step] for step in range(first, last))
        share = outside / (inside + outside)
        rows.append([f"{first + 1} to {last}", f"{1e3 * inside:.2f}", f"{1e3 * outside:.3f}", f"{share:.1%}"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=["step", "data", "overhead"])
    parser.add_argument("config", help="a UNO or IIC config; for the baseline, of CIFAR, ImageNet or folders")
    parser.add_argument("--steps", type=int, help="how many are timed; default: 300 on a GPU, else 5")
    parser.add_argument("--warmup", type=int, help="how many go before, 1 or more; default: 12 on a GPU, else 2")
    parser.add_argument("--rounds", type=int, default=1, help="take turns this often, and report the medians")
    parser.add_argument("--workers", type=int, default=min(os.cpu_count() or 1, 8))
    parser.add_argument("--cfg-options", nargs="+", action=DictAction, default={})
    parser.add_argument("--device", help="cpu, cuda, cuda:N or mps; default: the GPU, if there is one")
    args = parser.parse_args()
    with plain_messages(debug=False):
        args.device = choose_device(args.device)
    steps, warmup = (5, 2) if args.device.type == "cpu" else (300, 12)
    args.steps, args.warmup = args.steps or steps, args.warmup or warmup
    print(f"{device_name(args.device)}, PyTorch {torch.__version__}")
    rows = measure_overhead(args) if args.mode == "overhead" else compare(args)
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
