"""Clustering accuracy, NMI and ARI under the task-aware, the task-agnostic and the generalised protocol."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from mmengine.dist import all_gather_object, get_dist_info
from mmengine.evaluator import BaseMetric

from mmncd.errors import UserError
from mmncd.ops.matching import matched_hits
from mmncd.registry import METRICS
from mmncd.structures import EVALUATED_SPLITS, SIZES, SPLITS, UNLABELLED, Prediction

Columns = dict[str, np.ndarray]  # the last axis of each runs over images

_COLLAPSED = 0.85  # of the unlabelled images in one cluster
# By whether an image is of the training set, and of a known class.
_SPLIT_OF = {
    (True, True): "labelled_train",
    (True, False): "unlabelled_train",
    (False, True): "known_test",
    (False, False): "novel_test",
}


@METRICS.register_module()
class DiscoveryAccuracy(BaseMetric):
    """Scores the head that the model chose, with the mean over heads beside it. Matching is once per split.

    Task-aware takes the arg-max within an image's own head; task-agnostic, over known and novel outputs together.
    On generalised data, the unlabelled training images get All, Old and New under one matching of all outputs.
    A pile without truth gets only the numbers of its new classes and of the images in them.

    Args:
        num_known: Needed only with MMPreTrain's data loader, for a model without a known head. There, an image is a
            test image unless its pipeline ends in `MarkAsTraining`.
    """

    default_prefix = ""

    def __init__(self, *args: Any, num_known: int | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.num_known = num_known
        self.faults: list[str] = []  # of the latest evaluation: signs that training has failed

    def process(self, data_batch: dict[str, Any], data_samples: Sequence[Prediction]) -> None:
        known, novel, joint, self.head = data_samples[0]
        logits = {"known": None if known is None else known[None], "novel": novel, "joint": joint}
        columns = {name: values.argmax(-1) for name, values in logits.items() if values is not None}
        if "data_samples" in data_batch:
            self.num_known = self.num_known if known is None else known.shape[-1]
            columns |= self._truth_of(data_batch["data_samples"])
        else:
            self.num_known = len(self.dataset_meta["known_classes"])
            columns |= {name: data_batch[name] for name in ("ids", "split", "truth")}
        self.results.append(columns)

    def _truth_of(self, samples: Sequence[Any]) -> dict[str, torch.Tensor]:
        if self.num_known is None:
            raise UserError("This model has no known head to count the known classes by. Set val_evaluator.num_known.")
        truth = [int(sample.gt_label) for sample in samples]
        splits = [
            _SPLIT_OF[sample.get("from_training", False), label < self.num_known]
            for sample, label in zip(samples, truth, strict=True)
        ]
        return {"truth": torch.tensor(truth), "split": torch.tensor([SPLITS.index(name) for name in splits])}

    def evaluate(self, size: int) -> dict[str, float]:
        # MMEngine would gather through files, and trim the sampler's padding as if each result were one image.
        mine = {name: torch.cat([part[name] for part in self.results], -1).cpu().numpy() for name in self.results[0]}
        self.results.clear()
        if "ids" not in mine:  # MMEngine's sampler deals the images out in turn, and pads at the end
            rank, world_size = get_dist_info()
            mine["ids"] = np.arange(len(mine["truth"])) * world_size + rank
            mine = {name: values[..., mine["ids"] < size] for name, values in mine.items()}
        return self.compute_metrics(all_gather_object(mine))

    def compute_metrics(self, results: list[Columns]) -> dict[str, float]:
        columns = {name: np.concatenate([part[name] for part in results], -1) for name in results[0]}
        once = np.unique(columns["ids"], return_index=True)[1]
        splits = {
            split: {name: values[..., rows] for name, values in columns.items()}
            for number, split in enumerate(EVALUATED_SPLITS)
            if len(rows := once[columns["split"][once] == number])
        }
        self.faults = list(self._faults(splits))
        if "unlabelled_train" in splits and (splits["unlabelled_train"]["truth"] == UNLABELLED).all():
            return self._without_truth(splits["unlabelled_train"])
        metrics: dict[str, float] = {}
        if self._is("uneven") and "unlabelled_train" in splits:
            metrics |= self._by_class_size(splits["unlabelled_train"])
        if self._is("generalised") and (pile := splits.pop("unlabelled_train", None)):
            metrics |= self._generalised(pile) if "joint" in pile else {}
        return metrics | self._aware(splits) | (self._agnostic(splits) if "joint" in columns else {})

    def _is(self, flag: str) -> bool:
        return bool((self._dataset_meta or {}).get(flag))

    def _faults(self, splits: dict[str, Columns]) -> Iterator[str]:
        if "known" in (known := splits.get("known_test", {})):
            accuracy, count = (known["known"][0] == known["truth"]).mean(), len(known["truth"])
            chance = np.bincount(known["truth"]).max() / count  # of always answering the commonest class
            if accuracy < min(chance + 2 * np.sqrt(chance * (1 - chance) / count), 1):
                yield f"its accuracy on the known test images, {100 * accuracy:.1f}, is no better than chance"
        outputs = "joint" if self._is("generalised") else "novel"
        if outputs in (pile := splits.get("unlabelled_train", {})):
            share = np.bincount(pile[outputs][self.head]).max() / len(pile["truth"])
            largest = np.bincount(pile["truth"][pile["truth"] != UNLABELLED]).max(initial=0) / len(pile["truth"])
            if share >= _COLLAPSED and share > largest:
                yield f"it puts {share:.0%} of the unlabelled images into one cluster"

    def _without_truth(self, pile: Columns) -> dict[str, float]:
        """No score can be had, so this only counts."""
        clusters = pile["joint"][self.head] - self.num_known if self._is("generalised") else pile["novel"][self.head]
        return {"pile/new_classes": len(np.unique(new := clusters[clusters >= 0])), "pile/new_images": len(new)}

    def _generalised(self, pile: Columns) -> dict[str, float]:
        hits, is_old = matched_hits(pile["joint"][self.head], pile["truth"]), pile["truth"] < self.num_known
        parts = {"all": hits, "old": hits[is_old], "new": hits[~is_old]}
        return {f"generalised/{name}/acc": 100 * float(part.mean()) for name, part in parts.items() if len(part)}

    def _by_class_size(self, pile: Columns) -> dict[str, float]:
        """The headline ACC on the largest, the middle and the smallest third of the classes."""
        outputs, key = ("joint", "generalised") if self._is("generalised") else ("novel", "aware/unlabelled_train")
        classes, sizes = np.unique(truth := pile["truth"], return_counts=True)
        if outputs not in pile:
            return {}
        hits = matched_hits(pile[outputs][self.head], truth)
        thirds = zip(SIZES, np.array_split(classes[np.argsort(-sizes, kind="stable")], 3), strict=True)
        return {
            f"{key}/{name}/acc": 100 * float(hits[np.isin(truth, third)].mean()) for name, third in thirds if len(third)
        }

    def _aware(self, splits: dict[str, Columns]) -> dict[str, float]:
        from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score  # slow to import

        metrics: dict[str, float] = {}
        for name, split in splits.items():
            key, truth = f"aware/{name}", split["truth"]
            if name == "known_test" and "known" in split:
                metrics |= self._accuracy(key, split["known"] == truth)
            elif name != "known_test" and "novel" in split:
                metrics |= self._accuracy(key, np.stack([matched_hits(head, truth) for head in split["novel"]]))
                metrics[f"{key}/nmi"] = float(normalized_mutual_info_score(truth, split["novel"][self.head]))
                metrics[f"{key}/ari"] = float(adjusted_rand_score(truth, split["novel"][self.head]))
        return metrics

    def _agnostic(self, splits: dict[str, Columns]) -> dict[str, float]:
        metrics: dict[str, float] = {}
        hits = []
        if known := splits.get("known_test"):
            hits.append(known["joint"] == known["truth"])
            metrics |= self._accuracy("agnostic/known_test", hits[-1])
        if novel := splits.get("novel_test"):
            # As the authors match: a known output may stand for a novel class. The strict figure forbids that.
            hits.append(np.stack([matched_hits(head, novel["truth"]) for head in novel["joint"]]))
            metrics |= self._accuracy("agnostic/novel_test", hits[-1])
            strict = np.zeros_like(hits[-1])
            for row, head in zip(strict, novel["joint"], strict=True):
                is_novel = head >= self.num_known
                row[is_novel] = matched_hits(head[is_novel], novel["truth"][is_novel])
            metrics |= self._accuracy("agnostic/novel_test", strict, "strict_acc")
        return metrics | (self._accuracy("agnostic/all_test", np.concatenate(hits, axis=1)) if hits else {})

    def _accuracy(self, key: str, hits: np.ndarray, name: str = "acc") -> dict[str, float]:
        """From `hits` [head, image]. A single row, as of the known head, serves all heads."""
        chosen = hits[self.head if len(hits) > 1 else 0]
        return {f"{key}/{name}": 100 * float(chosen.mean()), f"{key}/mean_{name}": 100 * float(hits.mean())}
