import json
from itertools import combinations, product

import pytest
import torch
from helpers import FIXTURES

from mmncd.registry import HOOKS, MODELS
from mmncd.structures import Scores

GOLDEN = json.loads((FIXTURES / "iic_step.json").read_text())
INTER, INTRA = dict(type="InterClassSKLD", weight=0.05), dict(type="IntraClassSKLD", weight=0.01)


def build_iic(num_known, num_novel, num_heads):
    model = MODELS.build(
        dict(
            type="UNO",
            backbone=dict(type="SmallConvNet"),
            num_known=num_known,
            num_novel=num_novel,
            data_preprocessor=dict(type="MultiView", canvas=8, size=8, mean=(0, 0, 0), std=(1, 1, 1)),
            head=dict(type="DualHead", num_heads=num_heads, projector=(8, 4)),
            losses=dict(inter=INTER, intra=INTRA),
        )
    ).double()
    model.labeller = HOOKS.build(dict(type="SinkhornHook")).assign
    return model


def cosines(*shape):
    return (2 * torch.rand(shape, dtype=torch.float64) - 1).requires_grad_()


def test_one_step_matches_the_authors_code():
    labels = torch.tensor(GOLDEN["inputs"]["labels"])
    known, novel, over = (
        torch.tensor(GOLDEN["inputs"][name], dtype=torch.float64, requires_grad=True)
        for name in ("known", "novel", "over")
    )
    model, scores = build_iic(3, 5, 2), Scores(known, novel)
    terms = model.objective(scores, Scores(known, over), labels, num_large=2)
    total, _ = model.parse_losses(terms)
    total.backward()
    ours = {
        "novel_targets": model.targets(scores, labels, 2)[:, :, labels == -1, 3:],
        "cluster_loss_per_head": model.head_losses,
        "overcluster_loss": 2 * terms["loss_over"],
        "inter_class_skld": terms["loss_inter"] / -0.05,
        "intra_class_skld": terms["loss_intra"] / 0.01,
        "intra_class_mse": MODELS.build(dict(type="IntraClassMSE", weight=1))(scores.divided(0.1), labels),
        "total": total,
        "grad_known": known.grad,
        "grad_novel": novel.grad,
    }
    assert ours.keys() == GOLDEN["outputs"].keys()
    for name, value in ours.items():
        expected = torch.tensor(GOLDEN["outputs"][name], dtype=torch.float64)
        torch.testing.assert_close(value, expected, atol=1e-6, rtol=0, msg=name)


def skld(p, q):
    return ((p * (p / q).log()).sum() + (q * (q / p).log()).sum()) / 2


def mean(values):
    return torch.stack(list(values)).mean()


def test_every_loss_equals_a_plain_loop_when_all_sizes_differ():
    torch.manual_seed(0)
    heads, views, large, num_known, num_novel = 3, 5, 2, 4, 6
    labels = torch.tensor([-1, 3, -1, -1, 0, 1, -1])
    labelled, unlabelled = [1, 4, 5], [0, 2, 3, 6]
    known, novel, over = cosines(views, 7, num_known), cosines(heads, views, 7, num_novel), cosines(heads, views, 7, 12)

    def p(scores, h, v, i):
        return (torch.cat([known[v, i], scores[h, v, i]]) / 0.1).softmax(0)

    def target(scores, h, w, i):
        q = (scores[h, w, unlabelled] / 0.05).exp()
        for _ in range(3):
            q = q / q.sum(0)
            q = q / q.sum(1, keepdim=True)
        if i in labelled:
            return torch.eye(num_known + q.shape[1])[labels[i]]
        return torch.cat([torch.zeros(num_known), q[unlabelled.index(i)]])

    def cluster(scores):
        cases = product(range(heads), range(views), range(large), range(7))
        return mean(-(target(scores, h, w, i) * p(scores, h, v, i).log()).sum() for h, v, w, i in cases if v != w)

    def intra(distance):
        def term(scores, rows):
            cases = product(scores, combinations(range(views), 2), rows)
            own = (distance((s[v, i] / 0.1).softmax(0), (s[w, i] / 0.1).softmax(0)) for s, (v, w), i in cases)
            return mean(own) / scores.shape[-1]

        return term(known[None], labelled) + term(novel, unlabelled)

    pairs = product(range(heads), range(views), labelled, unlabelled)
    expected = {
        "loss_cluster": cluster(novel) / 2,
        "loss_over": cluster(over) / 2,
        "loss_inter": -0.05 * mean(skld(p(novel, h, v, i), p(novel, h, v, j)) for h, v, i, j in pairs),
        "loss_intra": 0.01 * intra(skld),
    }
    model = build_iic(num_known, num_novel, heads)
    torch.testing.assert_close(model.objective(Scores(known, novel), Scores(known, over), labels, large), expected)
    mse = MODELS.build(dict(type="IntraClassMSE", weight=1))(Scores(known, novel).divided(0.1), labels)
    torch.testing.assert_close(mse, intra(lambda p, q: (p - q).square().sum()))


def test_a_step_on_the_inter_class_term_pushes_labelled_and_unlabelled_apart():
    torch.manual_seed(0)
    logits, labels = Scores(cosines(1, 2, 3), cosines(1, 1, 2, 4)), torch.tensor([0, -1])
    before = skld(*logits.joint()[0, 0].softmax(-1))
    MODELS.build(INTER)(logits, labels).backward()
    torch.optim.SGD(logits, lr=1).step()
    assert skld(*logits.joint()[0, 0].softmax(-1)) > before


def test_the_inter_class_term_takes_a_batch_whose_pairs_would_not_fit_in_memory():
    logits = Scores(torch.zeros(1, 10**6, 2), torch.zeros(1, 1, 10**6, 2))
    assert MODELS.build(INTER)(logits, torch.arange(10**6) % 2 - 1) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("label", [0, -1])
def test_a_batch_of_one_kind_has_a_finite_loss_and_gradient(label):
    known, novel, over = cosines(4, 6, 3), cosines(2, 4, 6, 5), cosines(2, 4, 6, 10)
    terms = build_iic(3, 5, 2).objective(Scores(known, novel), Scores(known, over), torch.full((6,), label), 2)
    sum(terms.values()).backward()
    assert terms["loss_inter"] == 0
    assert all(value.isfinite().all() for value in [*terms.values(), known.grad, novel.grad, over.grad])


def test_prototypes_are_reset_to_unit_length_before_a_step():
    model = build_iic(3, 5, 2)
    layers = model.head.known, model.head.novel.prototypes, model.head.over.prototypes
    for layer in layers:
        layer.weight.data *= 7
    scores, over = model.head(torch.randn(2, 6, model.width, dtype=torch.float64))
    assert max(values.abs().max() for values in (*scores, over.novel)) <= 1
    assert all(torch.allclose(layer.weight.norm(dim=-1), torch.tensor(1.0).double()) for layer in layers)
