"""What must hold of Sinkhorn, the sKLD terms and the matching, whatever the input."""

from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mmncd.ops.matching import matched_hits
from mmncd.ops.sinkhorn import sinkhorn
from mmncd.ops.skld import mse_between_views, skld_between_groups, skld_between_views


@st.composite
def scores_and_mask(draw, bound=10):
    shape = draw(array_shapes(min_dims=3, max_dims=3, max_side=6))
    scores = draw(arrays(np.float64, shape, elements=st.floats(-bound, bound), fill=st.nothing()))
    return torch.from_numpy(scores), torch.from_numpy(draw(arrays(bool, shape[1], fill=st.nothing())))


@given(scores_and_mask(), st.sampled_from([0.001, 0.05, 1]), st.sampled_from([torch.half, torch.float]))
def test_sinkhorn_rows_sum_to_one_where_unlabelled_and_to_zero_elsewhere(case, epsilon, dtype):
    scores, mask = case
    targets = sinkhorn(scores.to(dtype), mask, epsilon)
    assert targets.min() >= 0
    torch.testing.assert_close(targets.sum(-1), mask.float().expand(len(scores), -1))


@given(scores_and_mask())
def test_sinkhorn_ignores_labelled_rows(case):
    scores, mask = case
    torch.testing.assert_close(sinkhorn(scores, mask)[:, mask], sinkhorn(scores[:, mask], mask[mask]))


@given(scores_and_mask(bound=1))
def test_sinkhorn_converges_to_equal_clusters(case):
    scores, mask = case
    totals = sinkhorn(scores, mask, epsilon=1, iterations=50).sum(-2)
    torch.testing.assert_close(totals, torch.full_like(totals, int(mask.sum()) / scores.shape[-1]))


@pytest.mark.parametrize(("dtype", "score"), [(torch.half, 0.9), (torch.float, 10)])
def test_sinkhorn_survives_scores_whose_exponential_overflows(dtype, score):
    scores = (2 * torch.eye(4, dtype=dtype) - 1) * score
    torch.testing.assert_close(sinkhorn(scores, torch.ones(4, dtype=torch.bool)), torch.eye(4))


@given(scores_and_mask())
def test_skld_between_groups_is_the_mean_over_pairs(case):
    logits, mask = case
    first, second = logits[:, mask, None].log_softmax(-1), logits[:, None, ~mask].log_softmax(-1)
    pairs = ((first.exp() - second.exp()) * (first - second)).sum(-1) / 2
    torch.testing.assert_close(skld_between_groups(logits, mask, ~mask), pairs.mean((1, 2)).nan_to_num())


@given(scores_and_mask(), st.sampled_from([skld_between_views, mse_between_views]))
def test_view_terms_are_never_negative_ignore_the_order_and_vanish_for_equal_views(case, divergence):
    logits, _ = case
    assert divergence(logits).min() >= -1e-12
    torch.testing.assert_close(divergence(logits), divergence(logits.flip(0)))
    assert divergence(logits[:1].expand(3, -1, -1)).abs().max() < 1e-12


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_matching_finds_the_best_of_all_one_to_one_maps(pairs):
    clusters, classes = np.array(pairs).T
    best = max((np.array(order)[clusters] == classes).sum() for order in permutations(range(4)))
    assert matched_hits(clusters, classes).sum() == best
