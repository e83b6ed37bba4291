"""One tuning run: keep the views, start the heads from the frozen result, and train."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dist import get_world_size
from mmengine.hooks import Hook
from mmengine.runner import Runner
from tqdm import tqdm

from mmncd.devices import current_device, free_card
from mmncd.discovery.arrays import UNLABELLED, nearest_neighbours, sample_by_class
from mmncd.discovery.classifier import Classifier
from mmncd.discovery.rows import Features
from mmncd.embedding.cache import open_cache
from mmncd.embedding.encoder import Encoder, StoredEncoder
from mmncd.embedding.filling import fill_cache
from mmncd.embedding.team import together
from mmncd.engine.hooks.checkpoints import FINAL
from mmncd.engine.optimizers import fit_to_device
from mmncd.engine.processes import require_shared
from mmncd.engine.runner import build_runner
from mmncd.errors import UserError
from mmncd.files.saved import read_saved, write_saved
from mmncd.listings.items import Item
from mmncd.pretrained.vit import PooledViT
from mmncd.pretrained.weights import with_prefix
from mmncd.tuning import recipes
from mmncd.tuning.halves import VIEWS, Front, tuned_blocks
from mmncd.tuning.views import KeptViews, ThinnedViews

BUDGET = 4 * 10**9  # bytes of views on disk. Of more images than fit, each class gives its share
MAX_IMAGES = 10_000
START = "start.pth"


@dataclass(frozen=True)
class Lesson:
    """The frozen result. Its classes are those of `classifier`, and the first `num_known` have labelled images."""

    items: Sequence[Item]
    keys: Sequence[bytes]  # of their content. A file that has changed since is left out
    features: Features
    classes: np.ndarray  # [item]
    is_labelled: np.ndarray  # [item]
    num_known: int
    classifier: Classifier


def tune(encoder: Encoder, lesson: Lesson, method: str, folder: Path, name: str) -> Encoder:
    """All the work lies in `folder`. A run of the same `name` goes on from where it was killed."""
    tuned_blocks(encoder)
    front, work_dir = Front(encoder), folder / sha256(f"{name} {method} {get_world_size()}".encode()).hexdigest()[:12]
    views = folder / f"views-{encoder.fingerprint()}.sqlite"
    if not (work_dir / START).exists():
        limit = min(BUDGET // (2 * VIEWS * int(np.prod(front.shape))), MAX_IMAGES)
        rows = sample_by_class(2 * lesson.classes + lesson.is_labelled, limit, seed=0)
        with open_cache(views) as cache:
            keys = fill_cache([lesson.items[row] for row in rows], front, cache, "views for tuning")
        readable = {row: key for row, key in zip(rows.tolist(), keys, strict=True) if key == lesson.keys[row]}
        if len(readable) < max(len(rows) // 2, 2 * get_world_size()):
            raise UserError(
                "Tuning needs the photos themselves, and too few are there. If they have moved, relocate them."
            )
        write_saved(work_dir / START, _start(front, lesson, readable, recipes.PARTNERS[method]))
    if not (work_dir / FINAL).exists():
        together(partial(_train, work_dir, views, method))
    weights = with_prefix("backbone.encoder.", read_saved(work_dir / FINAL)["state_dict"])
    return StoredEncoder(encoder.entries() | dict(state_dict=weights), work_dir / FINAL).to(current_device())


def _start(front: Front, lesson: Lesson, keys: Mapping[int, Any], num_partners: int) -> dict[str, Any]:
    rows, classifier, backbone = np.array(list(keys)), lesson.classifier, front.encoder.backbone
    points = classifier.space((lesson.features[rows] - classifier.centre).astype(np.float32) @ classifier.axes)
    labels, count = np.where(lesson.is_labelled, lesson.classes, UNLABELLED)[rows], len(classifier.prototypes)
    arrays = dict(
        centre=classifier.centre,
        matrix=classifier.axes @ classifier.space.matrix,
        points=points,
    )
    return {name: torch.tensor(array, dtype=torch.float32) for name, array in arrays.items()} | dict(
        encoder=front.encoder.entries(),
        lift=classifier.space.lift,
        keys=[key.hex() for key in keys.values()],
        shape=front.shape,
        num_patches=backbone.num_patches(front.size) if isinstance(backbone, PooledViT) else 0,
        labels=torch.tensor(labels),
        classes=torch.tensor(lesson.classes[rows]),
        partners=torch.tensor(np.c_[np.arange(len(rows)), nearest_neighbours(points, num_partners)]),
        num_known=lesson.num_known,
        num_novel=max(count - lesson.num_known, 1),
    )


def _train(work_dir: Path, views: Path, method: str) -> None:
    require_shared("--out", work_dir)
    start, processes = read_saved(work_dir / START), get_world_size()
    count = len(start["labels"])
    batch_size = max(min(recipes.BATCH_SIZE, count) // processes, 2)
    recipe = recipes.RECIPES[method]
    model = dict(
        backbone=dict(type="TunedEnd", start=str(work_dir / START)),
        data_preprocessor=dict(type=ThinnedViews.__name__, shape=start["shape"], num_patches=start["num_patches"]),
        num_known=start["num_known"],
        num_novel=start["num_novel"],
    )
    epochs = int(np.clip(recipes.STEPS * recipes.BATCH_SIZE // count, *recipes.EPOCHS))
    runner = build_runner(
        dict(
            recipe,
            model=recipe["model"] | model,
            optim_wrapper=fit_to_device(recipe["optim_wrapper"]),
            train_dataloader=dict(
                dataset=dict(type=KeptViews.__name__, start=str(work_dir / START), views=str(views)),
                sampler=dict(type="DefaultSampler"),
                collate_fn=dict(type="mmncd.keep_batch"),
                batch_size=batch_size,
                drop_last=True,
            ),
            train_cfg=dict(type="FastTrainLoop", max_epochs=epochs, compile=False, graph=False),
            default_hooks=dict(runtime_info=None, timer=None, logger=None, checkpoint=dict(type="SafeCheckpointHook")),
            model_wrapper_cfg=dict(broadcast_buffers=False),
            launcher="pytorch" if processes > 1 else "none",
            meta=dict(known_classes=[], novel_classes=[]),
            work_dir=str(work_dir),
            default_scope="mmncd",
            randomness=dict(seed=0),
            log_level="ERROR",
        )
    )
    recipes.start_from_result(runner, start)
    runner.register_hook(_ProgressBar(), "LOWEST")
    runner.train()
    del runner
    free_card()


class _ProgressBar(Hook):
    def before_train(self, runner: Runner) -> None:
        self.bar = tqdm(None, "Tuning", runner.max_iters, initial=runner.iter, unit="step", disable=bool(runner.rank))

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        self.bar.update()

    def after_train(self, runner: Runner) -> None:
        self.bar.close()
