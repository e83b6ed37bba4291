from pathlib import Path

import pytest
import torch
from helpers import same_weights, train, weights
from plugins import Interrupted

from mmncd.engine import SinkhornHook, UnevenSinkhornHook
from mmncd.errors import UserError
from mmncd.files.saved import read_saved

TRUTH = torch.tensor([0] * 40 + [1] * 16 + [2] * 4 + [2] * 30)
UNLABELLED = torch.arange(90) < 60


def scores():
    """[head, view, batch, cluster]. The second head has the clusters in reverse order."""
    noise = torch.randn(2, 90, 3, generator=torch.Generator().manual_seed(0))
    cosines = 0.15 * torch.eye(3)[TRUTH] + 0.02 * noise
    return torch.stack([cosines, cosines.flip(-1)])


def test_each_head_learns_sizes_that_equal_shares_would_break():
    hook = UnevenSinkhornHook(momentum=0.8)
    for _ in range(40):
        targets = hook.assign(scores(), UNLABELLED)
    shares = torch.tensor([40, 16, 4]) / 60
    assert torch.allclose(hook.sizes[2, 3], torch.stack([shares, shares.flip(0)]), atol=1e-3)
    assert (targets[0].argmax(-1) == TRUTH)[:, UNLABELLED].all()
    assert torch.allclose(targets.sum(-1), UNLABELLED.float())
    equal = SinkhornHook().assign(scores(), UNLABELLED)
    assert (equal[0].argmax(-1) == TRUTH)[:, UNLABELLED].float().mean() < 0.95


def test_a_cluster_that_wins_no_image_still_gets_targets():
    hook = UnevenSinkhornHook(momentum=0)
    targets = hook.assign(torch.tensor([0.2, 0.0]).expand(1, 1, 8, 2), torch.ones(8, dtype=torch.bool))
    assert torch.allclose(targets, torch.tensor([0.95, 0.05]))


def test_a_batch_without_unlabelled_images_changes_nothing():
    hook = UnevenSinkhornHook()
    assert not hook.assign(scores(), torch.zeros(90, dtype=torch.bool)).any()
    assert torch.equal(hook.sizes[2, 3], torch.full((2, 3), 1 / 3))


def test_a_floor_of_zero_is_refused():
    with pytest.raises(UserError, match="floor"):
        UnevenSinkhornHook(floor=0)


def test_one_override_puts_it_in_a_config_and_its_estimates_survive_a_restart():
    options = {
        "custom_hooks.0.type": "UnevenSinkhornHook",
        "default_hooks.mishap.type": "Mishap",
        "default_hooks.checkpoint.interval": 1,
        "train_cfg.max_epochs": 4,
    }
    Path("mishap").write_text("interrupt 3")
    with pytest.raises(Interrupted):
        train("run", options)
    Path("mishap").unlink()
    clusters, overclusters = read_saved(Path("run/epoch_3.pth"))["cluster_sizes"]
    assert (clusters.shape, overclusters.shape) == ((4, 5), (4, 10))
    assert clusters.std() > 0
    train("run", options)
    train("unbroken", options)
    assert same_weights(weights("run"), weights("unbroken"))
