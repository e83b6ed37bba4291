"""GCD, SimGCD and SelEx against one step of their authors' code."""

import json

import pytest
import torch
import torch.nn.functional as F
from helpers import FIXTURES
from methods.walking import build

from mmncd.ops.kmeans import semi_supervised_kmeans
from mmncd.structures import Batch

STEP = json.loads((FIXTURES / "gcd_step.json").read_text())
BATCH = Batch([], torch.tensor(STEP["labels"]), torch.arange(8))
NARROW = dict(type="SmallConvNet", widths=[6], strides=[1])


def given(values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def assert_golden(actual, expected):
    torch.testing.assert_close(actual, given(expected), atol=1e-6, rtol=0)


def model_of(method, epoch, **settings):
    model = build(method, NARROW, num_known=4, **settings).double()
    model.start_epoch(epoch, 200)
    return model


def total(terms):
    (loss := sum(terms.values())).backward()
    return loss


def test_gcd():
    projections = given(STEP["projections"])
    terms = model_of("GCD", 0, projector=(4, 4, 16)).objective(None, F.normalize(projections.flatten(0, 1)), BATCH)
    assert_golden(total(terms), STEP["gcd"]["loss"])
    assert_golden(projections.grad, STEP["simgcd"]["grad_projections"])


def test_simgcd():
    golden, features, projections = STEP["simgcd"], given(STEP["features"]), given(STEP["projections"])
    model = model_of("SimGCD", golden["epoch"], projector=(4, 16), entropy_weight=golden["epsilon"])
    model.classifier.weight.data = given(STEP["weight"]).data
    terms = model.objective(model.cosines(features), F.normalize(projections.flatten(0, 1)), BATCH.labels)
    assert_golden(model.cosines(features), golden["logits"])
    assert_golden(total(terms), golden["loss"])
    assert_golden(features.grad, golden["grad_features"])
    assert_golden(projections.grad, golden["grad_projections"])
    assert_golden(model.classifier.weight.grad, golden["grad_weight"])


def selex_terms(features, projections, epoch):
    golden = STEP["selex"]
    model = model_of("SelEx", epoch, projector=(4, 4, 16), smoothing=golden["alpha"], temperature=golden["tau"])
    assert model.group_counts == [len(centres) for centres in golden["centres"]]
    radii = [
        torch.cdist(given(centres), given(centres)).detach().fill_diagonal_(torch.inf).amin(1)[groups]
        for centres, groups in zip(golden["centres"], golden["pseudo_labels"], strict=True)
    ]
    model.hierarchy = torch.stack([given(golden["pseudo_labels"]).detach(), torch.stack(radii)])
    return model.objective(features.flatten(0, 1), F.normalize(projections.flatten(0, 1)), BATCH)


@pytest.mark.parametrize("case", ["raw", "unit"])
def test_selex(case):
    golden, features, projections = STEP["selex"][case], given(STEP["features"]), given(STEP["projections"])
    terms = selex_terms(10 * features if case == "raw" else F.normalize(features, dim=-1), projections, epoch=20)
    assert_golden(terms["loss_use"] / 0.65, golden["use"])
    assert_golden(terms["loss_sse"] / 0.35, golden["sse"])
    assert_golden(total(terms), golden["loss"])
    assert_golden(projections.grad, golden["grad_projections"])


def test_selex_takes_in_a_level_every_ten_epochs():
    features, projections = given(STEP["features"]), given(STEP["projections"])
    losses = [selex_terms(features, projections, epoch)["loss_sse"].item() for epoch in (0, 9, 10, 19, 20, 49)]
    assert losses[0] == losses[1] < losses[2] == losses[3] < losses[4] == losses[5]


def blobs(sizes):
    torch.manual_seed(0)
    truth = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    truth = truth[torch.randperm(len(truth))]
    return torch.eye(12)[truth] + 0.05 * torch.randn(len(truth), 12), truth


def test_selexs_pseudo_labels_belong_to_their_images_at_every_level():
    """The original made them in one order of the images and read them in another."""
    features, truth = blobs([12] * 8)
    labels = torch.where((truth < 4) & (torch.arange(96) % 2 == 0), truth, -1)
    model = build("SelEx", num_known=4, projector=(4, 4, 16))
    model.refresh(features, labels)
    groups, radii = model.hierarchy
    assert [len(level.unique()) for level in groups] == [8, 4, 2]
    assert all(len(level[truth == number].unique()) == 1 for level in groups for number in range(8))
    assert torch.equal(groups[0, truth < 4], truth[truth < 4].float())
    torch.testing.assert_close(radii[0], torch.full((96,), 2**0.5), atol=0.15, rtol=0)


def test_semi_supervised_kmeans_keeps_labels_and_finds_the_rest():
    points, truth = blobs([30, 30, 20, 5])
    labels = torch.where((truth < 2) & (torch.arange(85) % 2 == 0), truth, -1)
    odd = int((truth == 2).nonzero()[0])
    labels[odd] = 1  # it lies far from its class, and must stay in it
    centres, clusters = semi_supervised_kmeans(points, labels, 4, starts=10, iterations=20)
    assert clusters[odd] == 1
    others = torch.arange(85) != odd
    assert len(torch.stack([truth, clusters])[:, others].unique(dim=1).T) == len(clusters.unique()) == 4
    torch.testing.assert_close(centres, torch.stack([points[clusters == number].mean(0) for number in range(4)]))


@pytest.mark.parametrize("balanced", [False, True])
def test_more_clusters_than_distinct_points_give_finite_centres(balanced):
    centres, _ = semi_supervised_kmeans(torch.ones(6, 3), torch.tensor([0, 1, -1, -1, -1, -1]), 5, 2, 5, balanced)
    assert centres.isfinite().all()
