"""The novelty above which a trained model answers `unknown`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.runner import Runner
from torch.utils.data import Subset

from mmncd.data.datasets import EvaluationImages
from mmncd.discovery.arrays import sample
from mmncd.discovery.rejecting import KEPT
from mmncd.engine.processes import bare_model
from mmncd.evaluation.outputs import observe
from mmncd.files.saved import read_saved, write_saved
from mmncd.pretrained.weights import load_all
from mmncd.structures import SPLITS

MAX_IMAGES = 1000


def store_threshold(runner: Runner, data: Mapping[str, Any], path: Path) -> None:
    """Add it to the model in `path`, from test images if there are any. No image's class is looked at."""
    saved, model, images = read_saved(path), bare_model(runner).eval(), EvaluationImages(data)
    if "threshold" in saved:
        return
    load_all(model, saved["state_dict"], "model")
    is_test = images.columns["split"].cpu().numpy() != SPLITS.index("unlabelled_train")
    rows = np.flatnonzero(is_test) if is_test.any() else np.arange(len(images))
    seen = observe(model, Subset(images, rows[sample(len(rows), MAX_IMAGES, 0)].tolist()), runner.test_dataloader)
    logits = next(seen[name] for name in ("joint", "novel", "known") if name in seen)
    novelty = model.novelty(torch.from_numpy(logits).float())
    write_saved(path, saved | {"threshold": float(novelty.quantile(KEPT, interpolation="higher"))})
