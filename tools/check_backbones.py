"""Take a training step of IIC with every backbone of MMPreTrain's, each in a process of its own.

    python tools/check_backbones.py [NAME ...]

A backbone passes if the step reaches its weights, the run is scored, and final.pth predicts.
"""

import argparse
import logging
import multiprocessing
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

import mmncd
from mmncd.errors import first_cause, first_line
from mmncd.files.saved import read_saved

# The arguments of each family's smallest published model, where its defaults are missing or large.
ARGUMENTS: dict[str, dict[str, Any]] = {
    "BEiTViT": dict(arch="small"),
    "CSPDarkNet": dict(depth=53),
    "CSPResNeXt": dict(depth=50),
    "CSPResNet": dict(depth=50),
    "ConvMixer": dict(arch="1024/20"),
    "DaViT": dict(arch="t"),
    "DeiT3": dict(arch="s"),
    "DistilledVisionTransformer": dict(arch="deit-tiny"),
    "EfficientNetV2": dict(arch="b0"),
    "HiViT": dict(arch="tiny"),
    "HorNet": dict(arch="tiny"),
    "LeViT": dict(arch="128s"),
    "MViT": dict(arch="tiny"),
    "MlpMixer": dict(arch="s"),
    "MobileOne": dict(arch="s0"),
    "PCPVT": dict(arch="small"),
    "PyramidVig": dict(arch="tiny"),
    "RegNet": dict(arch="regnetx_400mf"),
    "RepLKNet": dict(arch="31B"),
    "RepMLPNet": dict(arch="b"),
    "RepVGG": dict(arch="A0"),
    "Res2Net": dict(depth=50),
    "ResNeSt": dict(depth=50),
    "ResNeXt": dict(depth=50),
    "ResNet": dict(depth=18),
    "ResNetV1c": dict(depth=18),
    "ResNetV1d": dict(depth=18),
    "ResNet_CIFAR": dict(depth=18),
    "RevVisionTransformer": dict(arch="deit-small"),
    "SEResNeXt": dict(depth=50),
    "SEResNet": dict(depth=50),
    "SVT": dict(arch="small"),
    "TIMMBackbone": dict(model_name="resnet18"),
    "TNT": dict(arch="s"),
    "VGG": dict(depth=11),
    "ViTEVA02": dict(arch="t"),
    "ViTSAM": dict(arch="base"),
    "Vig": dict(arch="tiny"),
    "VisionTransformer": dict(arch="deit-tiny"),
}
SIDES = {"LeNet5": 32, "ResNet_CIFAR": 32, "InceptionV3": 299, "SwinTransformerV2": 256}  # the rest take 224 px


def train_one(name: str, verdict: Connection) -> None:
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    with TemporaryDirectory() as folder:
        options = {
            "model.backbone": dict(ARGUMENTS.get(name, {}), type=f"mmpretrain.{name}", _delete_=True),
            "model.head": dict(num_heads=1, overcluster=0, projector=None),
            "data.size": SIDES.get(name, 224),
            "data.limit": 2,
            "stages": [],
            "train_cfg.max_epochs": 1,
            "train_dataloader.batch_size": 4,
            "optim_wrapper.optimizer": dict(lr=1e-3, weight_decay=0),
        }
        try:
            mmncd.train("iic/digits", folder, options=options)
            answer = mmncd.NCDInferencer(folder)(np.zeros((8, 8, 3), np.uint8))[0]
            momenta = read_saved(Path(folder, "epoch_1.pth"))["optimizer"]["state"]
            has_gradient = any(
                state["momentum_buffer"].any() for state in list(momenta.values())[:-2]
            )  # less the heads
            verdict.send("" if has_gradient and np.isfinite(answer["pred_scores"]).all() else "it does not learn")
        except Exception as error:
            verdict.send(" / ".join(dict.fromkeys([first_line(error), first_cause(error)])))


def check(name: str) -> str:
    """Why the backbone fails, or nothing. A crash ends only its own process."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["mmncd.apis.training", "mmpretrain.models", "sklearn.datasets", "sklearn.metrics"])
    ours, theirs = context.Pipe()
    process = context.Process(target=train_one, args=(name, theirs))
    process.start()
    process.join()
    return ours.recv() if ours.poll() and not process.exitcode else f"the process died with status {process.exitcode}"


def main() -> None:
    from mmpretrain.models import backbones

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all in mmpretrain.models.backbones")
    names, failed = parser.parse_args().names or sorted(backbones.__all__), 0
    for name in names:
        reason = check(name)
        failed += bool(reason)
        print(f"{name:<28}{reason or 'trains'}", flush=True)
    print(f"{len(names) - failed} of {len(names)} backbones train.")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
