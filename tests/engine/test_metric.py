import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import FIXTURES

from mmncd.engine import DiscoveryAccuracy
from mmncd.structures import Prediction

# Two known classes, 0 and 1, and two novel ones, 2 and 3.
SPLIT = torch.tensor([0, 0, 0, 0, 1, 1, 2, 2, 2, 2, 2, 2])
TRUTH = torch.tensor([2, 2, 3, 3, 2, 3, 0, 0, 0, 1, 1, 1])


def score(*heads, head=0, joint=True, rows=slice(None)):
    """The metrics if each head's largest output is as given, per image."""
    logits = F.one_hot(torch.tensor(heads), 4).float()[:, rows]
    metric = DiscoveryAccuracy()
    metric.dataset_meta = {"known_classes": ["a", "b"]}
    batch = {"ids": torch.arange(12)[rows], "split": SPLIT[rows], "truth": TRUTH[rows]}
    metric.process(batch, [Prediction(logits[0, :, :2], logits[..., 2:], logits if joint else None, head)])
    return metric.evaluate(12)


def test_swapped_clusters_are_perfect_and_the_keys_are_as_documented():
    metrics = score([3, 3, 2, 2, 3, 2, 0, 0, 0, 1, 1, 1])
    splits = ["aware/unlabelled_train", "aware/novel_test", "aware/known_test"]
    splits += ["agnostic/known_test", "agnostic/novel_test", "agnostic/all_test"]
    expected = {f"{split}/{name}": 100 for split in splits for name in ("acc", "mean_acc")}
    expected |= {f"{split}/{name}": 1 for split in splits[:2] for name in ("nmi", "ari")}
    assert metrics == expected | {f"agnostic/novel_test/{name}": 100 for name in ("strict_acc", "mean_strict_acc")}


def test_novel_classes_on_known_outputs_pass_the_authors_matching_but_not_the_strict_one():
    metrics = score([2, 2, 3, 3, 0, 1, 0, 0, 0, 1, 1, 1])
    assert (metrics["agnostic/novel_test/acc"], metrics["agnostic/novel_test/strict_acc"]) == (100, 0)


def test_known_classes_are_not_matched_and_all_is_weighted_by_images():
    metrics = score([2, 2, 3, 3, 2, 3, 1, 1, 1, 0, 0, 0])
    assert metrics["aware/known_test/acc"] == metrics["agnostic/known_test/acc"] == 0
    assert metrics["agnostic/all_test/acc"] == 25


def test_the_chosen_head_is_reported_even_if_another_scores_better():
    metrics = score(TRUTH.tolist(), [2, 3, 2, 3, *TRUTH[4:].tolist()], head=1)
    assert (metrics["aware/unlabelled_train/acc"], metrics["aware/unlabelled_train/mean_acc"]) == (50, 75)
    assert metrics["aware/unlabelled_train/nmi"] == pytest.approx(0)


def test_a_repeated_image_counts_once():
    answers = [3, *TRUTH[1:].tolist()]
    assert score(answers, rows=[0, 0, *range(12)]) == score(answers)


def test_a_method_without_a_joint_output_has_no_agnostic_figures():
    assert {key.partition("/")[0] for key in score(TRUTH.tolist(), joint=False)} == {"aware"}


def test_all_old_and_new_come_from_one_matching():
    golden = json.loads((FIXTURES / "gcd_step.json").read_text())["metric"]
    logits = F.one_hot(torch.tensor([golden["clusters"]])).float()
    metric = DiscoveryAccuracy()
    metric.dataset_meta = {"known_classes": ["a", "b"], "generalised": True}
    batch = {"ids": torch.arange(12), "split": torch.zeros(12), "truth": torch.tensor(golden["truth"])}
    metric.process(batch, [Prediction.from_joint(logits[0], golden["num_old"])])
    keys = [f"generalised/{name}/acc" for name in ("all", "old", "new")]
    assert metric.evaluate(12) == pytest.approx(dict(zip(keys, 100 * np.array(golden["all_old_new"]), strict=True)))
