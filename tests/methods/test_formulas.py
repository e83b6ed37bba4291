"""Each method's loss, and its gradient, against a plain and slow transcription of the formula."""

import math
from copy import deepcopy
from itertools import product

import pytest
import torch
import torch.nn.functional as F
from methods.walking import build, random_batch

from mmncd.structures import Batch

LABELS = [0, -1, 2, -1, -1, 0, -1, 1, -1]
ALL, LABELLED, UNLABELLED = range(9), [0, 2, 5, 7], [1, 3, 4, 6, 8]
KNOWN, NOVEL = 3, 4
DUAL_HEAD = dict(type="DualHead", num_heads=2, overcluster=2, projector=(8, 4))


@pytest.fixture(autouse=True)
def in_double_precision():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def check(model, transcription, labels=LABELS, views=2, epoch=6):
    """`transcription` gets a copy of the model and the same random numbers. Returns both sides' terms."""
    model.start_epoch(epoch, 40)
    batch, twin = random_batch(labels, views=views), deepcopy(model)
    with torch.random.fork_rng():
        terms = model.loss(batch)
    expected = transcription(twin, batch)
    losses = {name: value for name, value in terms.items() if "loss" in name}
    torch.testing.assert_close(losses, expected)
    for side in losses, expected:
        assert all(value != 0 for value in side.values())
        sum(side.values()).backward()
    torch.testing.assert_close(*({name: w.grad for name, w in net.named_parameters()} for net in (model, twin)))
    if "positive_pairs" in terms:
        assert 0 < terms["positive_pairs"] < 1  # or one branch of the pair loss would go untested
    return terms


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def unit(vector):
    return vector / vector.norm()


def cos(a, b):
    return unit(a) @ unit(b)


def softmax(values):
    values = torch.stack(list(values)).exp()
    return values / values.sum()


def kl(p, q):
    return (p * (p / q).log()).sum()


def ramp(time, length):
    return math.exp(-5 * (1 - min(time, length) / length) ** 2)


def bce(chance, same):
    return -(chance + 1e-7).log() if same else -(1 - chance + 1e-7).log()


def top(values, k):
    return set(sorted(range(len(values)), key=lambda index: -values[index].item())[:k])


def test_rotation():
    def transcription(model, batch):
        turned = [batch.views[0][0]]
        for _ in range(3):
            turned.append(turned[-1].mT.flip(2))
        logits = model.head(model.encode([torch.stack(turned)]))
        return {"loss_rotation": mean(-softmax(logits[turn, i])[turn].log() for turn in range(4) for i in ALL)}

    check(build("Rotation"), transcription, views=1)


def judged(head, z):
    pairs = torch.stack([torch.cat([z[i], z[j]]) for i, j in product(ALL, ALL)])
    return dict(zip(product(ALL, ALL), head.rest(head.hidden(pairs)), strict=True))


def test_similarity():
    labels = [0, 1, 2] * 3

    def transcription(model, batch):
        logits = judged(model.head, model.encode(batch.views)[0])
        return {"loss_similarity": mean(-softmax(logits[i, j])[int(labels[i] == labels[j])].log() for i, j in logits)}

    model = build("Similarity")
    model.head.hidden.reset_parameters()  # as a distance, it puts the self-pairs on the kink of the ReLU
    check(model, transcription, labels, views=1)


@pytest.mark.parametrize("method", ["KCL", "MCL"])
def test_kcl_and_mcl(method):
    def pair(p, q, same):
        divergence = kl(p.detach() + 1e-7, q + 1e-7)
        return bce(p @ q, same) if method == "MCL" else divergence if same else (2 - divergence).clamp(min=0)

    def transcription(model, batch):
        votes = judged(model.judge.head, model.judge.backbone(batch.views[0][0]).mean((2, 3)))
        p = [softmax(row) for row in model.head(model.encode(batch.views)[0])]
        return {"loss_pairs": mean(pair(p[i], p[j], vote[1] > vote[0]) for (i, j), vote in votes.items())}

    model = build(method)
    model.head.weight.data *= 40  # so that some divergences pass the margin
    check(model, transcription, [-1] * 9, views=1)


def test_kmeans_puts_each_centre_at_the_mean_of_its_images():
    model, blobs = build("KMeans"), 10 * torch.randn(4, 1, 12) + torch.randn(4, 20, 12)
    model.refresh(blobs.flatten(0, 1), torch.full((80,), -1))
    clusters = model.predict(blobs.flatten(0, 1)[None]).novel.argmax(-1).view(4, 20)
    torch.testing.assert_close(model.centres.weight[clusters], blobs.mean(1, keepdim=True).expand_as(blobs))

    def transcription(model, batch):
        z = model.encode(batch.views)[0]
        return {"loss_inertia": mean(min((z[i] - centre).norm() ** 2 for centre in model.centres.weight) for i in ALL)}

    check(model, transcription, views=1)


def test_dtc():
    def assign(model, z):
        kernel = torch.stack([1 / (1 + (model.bottleneck(z) - centre).norm() ** 2) for centre in model.centres.weight])
        return kernel / kernel.sum()

    model, features = build("DTC", warmup=0.1), torch.rand(20, 12)
    with torch.no_grad():
        model.refresh(features, torch.full((20,), -1))
        variances = torch.linalg.svdvals(features - features.mean(0))[:NOVEL] ** 2 / 19
        torch.testing.assert_close(model.bottleneck(features).var(0).flip(0), variances)  # as PCA leaves them
        p = [assign(model, z) for z in features]
        q = [row**2 / sum(p) / (row**2 / sum(p)).sum() for row in p]

    def transcription(model, batch):
        first, second = ([assign(model, z) for z in view] for view in model.encode(batch.views))
        return {
            "loss_kl": mean(kl(q[i], first[i]) for i in ALL) / NOVEL,
            "loss_consistency": 10 * ramp(6 - 4, 5) * mean(((first[i] - second[i]) ** 2).mean() for i in ALL),
        }

    check(model, transcription)


def ranking_terms(head, z, same, weight):
    h, g = ([[softmax(layer(row)) for row in view] for view in z] for layer in (head.known, head.novel))
    return {
        "loss_known": mean(-h[0][i][LABELS[i]].log() for i in LABELLED),
        "loss_pairs": mean(bce(g[0][i] @ g[1][j], same(i, j)) for i, j in product(UNLABELLED, UNLABELLED)),
        "loss_consistency": weight * sum(mean(((p[0][i] - p[1][i]) ** 2).mean() for i in ALL) for p in (h, g)),
    }


@pytest.mark.parametrize("method", ["RS", "RSPlus"])
def test_rs(method):
    def transcription(model, batch):
        z, head = model.encode(batch.views), model.head
        terms = ranking_terms(head, z, lambda i, j: top(z[0, i], 1) == top(z[0, j], 1), 5 * ramp(6, 10))
        if method == "RSPlus":
            errors = (-softmax(head.known(row))[KNOWN + head.novel(row).argmax()].log() for row in z[0, UNLABELLED])
            terms["loss_incremental"] = 0.05 * ramp(6, 10) * mean(errors)
        return terms

    check(build(method, top_k=1), transcription)


@pytest.mark.parametrize("epoch", [2, 3])
def test_ncl(epoch):
    def contrast(query, second, keys):
        return [query @ key / 0.05 for key in (second.detach(), *keys)]

    def class_term(model, query, second, label):
        pi = softmax(contrast(query, second, model.labelled.keys))
        return mean(-pi[j].log() for j, theirs in enumerate([label, *model.labelled.labels]) if theirs == label)

    def neighbour_term(model, query, second, drawn):
        logits = contrast(query, second, model.unlabelled.keys)
        y = dict.fromkeys(top(logits, 24 // (2 * NOVEL)), 0.8 / 3) | {0: 0.2}
        easy = sorted(model.unlabelled.keys, key=lambda key: (query @ key).item())[:4]
        mixes = [
            unit(mu * far + (1 - mu) * model.labelled.keys[row])
            for rows in drawn
            for far, row in zip(easy, rows, strict=True)
            for mu in (1 / 3, 2 / 3)
        ]
        hard = sorted((query @ mix / 0.05 for mix in mixes), reverse=True)[:6]
        pi = softmax(logits + (hard if epoch >= 3 else []))
        return -sum(share * pi[j].log() for j, share in y.items())

    def transcription(model, batch):
        z, drawn = model.encode(batch.views), torch.rand(5, 24).topk(4).indices
        first, second = ([unit(row) for row in view] for view in z)
        return ranking_terms(model.head, z, lambda i, j: first[i] @ first[j] > 0.93, 5 * ramp(epoch, 10)) | {
            "loss_scl": 0.1 * mean(class_term(model, first[i], second[i], LABELS[i]) for i in LABELLED),
            "loss_ncl": mean(neighbour_term(model, first[i], second[i], drawn) for i in UNLABELLED),
        }

    model = build("NCL", threshold=0.93, queue_size=24, easy_negatives=4, hard_negatives=6)
    for _ in range(4):
        assert model.loss(random_batch(LABELS))["loss_ncl"] == 0  # in the first epoch the queues only fill
    check(model, transcription, epoch=epoch)


def test_joint():
    def transcription(model, batch):
        z, omega = model.encode(batch.views), ramp(6, 40)
        codes = [[row[window].argmax() for window in model.windows] for row in z[0]]
        e = {(view, i): model.projector(z[view, i]) for view in range(2) for i in ALL}

        def same(i, j):
            return sum(a == b for a, b in zip(codes[i], codes[j], strict=True)) >= 6

        def term(view, i):
            others = [key for key in e if key != (view, i)]
            pi = dict(zip(others, softmax(cos(e[view, i], e[key]) / 0.1 for key in others), strict=True))
            category = mean(-pi[key].log() for key in others if LABELS[key[1]] == LABELS[i]) if i in LABELLED else 0
            return -pi[1 - view, i].log() + category

        return ranking_terms(model.head, z, same, omega) | {"loss_contrast": (1 - omega) * mean(term(*k) for k in e)}

    check(build("Joint", consistency=1, ramp=1, projector=(8, 4)), transcription)


def test_dualrank():
    def transcription(model, batch):
        shared = model.backbone[0](batch.views[0].flatten(0, 1))
        maps = [stage.forward(shared).unflatten(0, (2, 9)) for stage in (model.backbone[1], model.local_stage)]
        z = [branch.mean((-2, -1)) for branch in maps]
        places = list(product((1, 2), (1, 2)))  # a 4 x 4 map without its border
        distances = [[((maps[1][0, i, :, y, x] - model.parts.keys) ** 2).sum(1) for y, x in places] for i in ALL]
        delta = 0.99 * 0.5 + 0.01 * mean(place.min() for image in distances for place in image)
        o = [mean((-15 * place / delta).softmax(0) for place in image) for image in distances]

        def mutual(i):
            pi = [
                softmax(cos(z[b][0, i], key) / 0.07 for key in (z[b][1, i], *model.memory.keys[:, b])) for b in range(2)
            ]
            return (kl(pi[0], pi[1]) + kl(pi[1], pi[0])) / 2

        weight = 5 * ramp(6, 10)
        terms = ranking_terms(model.head, z[0], lambda i, j: top(z[0][0, i], 1) == top(z[0][0, j], 1), weight)
        local = ranking_terms(model.local_head, z[1], lambda i, j: top(o[i], 1) == top(o[j], 1), weight)
        terms |= {f"{name}_local": value for name, value in local.items()}
        return terms | {"loss_mutual": mean(map(mutual, UNLABELLED))}

    model = build("DualRank", top_k=1, num_parts=6, queue_size=7)
    model.local_stage[0].reset_parameters()  # so that the branches differ
    model.backbone[1][1].bias.data[:2] = 1  # so that two coordinates compete for the top
    model.parts.keys.copy_(0.4 * F.normalize(model.parts.keys) + 0.3)  # and so that several parts do
    assert 0 < check(model, transcription)["positive_pairs_local"] < 1


def test_openmix():
    def transcription(model, batch):
        images, head = batch.views[0][0], model.head
        p = [[softmax(head.novel(row)) for row in view] for view in model.encode(batch.views)]
        anchors = [i for i in UNLABELLED if p[0][i].max() >= 0.9]
        assert 0 < len(anchors) < len(UNLABELLED)
        y = [torch.eye(7)[LABELS[i]] if i in LABELLED else torch.cat([torch.zeros(3), p[0][i].detach()]) for i in ALL]
        lots, eta = torch.rand(9, 9), (1 + torch.rand(9)) / 2
        mixes, targets = [], []
        for i in ALL:
            partner = max(UNLABELLED if i in LABELLED else anchors, key=lambda j: lots[i, j])
            trusted, other = (i, partner) if i in LABELLED else (partner, i)
            mixes.append(eta[i] * images[trusted] + (1 - eta[i]) * images[other])
            targets.append(eta[i] * y[trusted] + (1 - eta[i]) * y[other])
        mixed = [softmax([*head.known(z), *head.novel(z)]) for z in model.encode([torch.stack(mixes)[None]])[0]]
        pairs = list(product(UNLABELLED, UNLABELLED))
        return {
            "loss_pairs": sum(mean(bce(cos(v[i], v[j]), cos(p[0][i], p[0][j]) >= 0.95) for i, j in pairs) for v in p),
            "loss_anchors": 5 * sum(mean(-view[i][p[0][i].argmax()].log() for i in anchors) for view in p),
            "loss_mix": 1000 * mean((targets[i] - mixed[i]).norm() ** 2 / 7 for i in ALL),
        }

    model = build("OpenMix")
    weight = model.head.novel.weight.data
    weight.copy_(60 * (weight - weight.mean(1, keepdim=True)))  # so that some images are anchors, of several clusters
    check(model, transcription)


def sinkhorn(cosines):
    """[image, cluster] -> each unlabelled image's row."""
    q = (cosines[UNLABELLED].detach() / 0.05).exp()
    for _ in range(3):
        q = q / q.sum(0)
        q = q / q.sum(1, keepdim=True)
    return dict(zip(UNLABELLED, q, strict=True))


def padded(novel):
    width = KNOWN + len(novel[UNLABELLED[0]])
    return torch.stack(
        [torch.eye(width)[LABELS[i]] if i in LABELLED else torch.cat([torch.zeros(KNOWN), novel[i]]) for i in ALL]
    )


def swapped(cosines, targets, axis=1):
    """One head's loss. With `axis` 0 the softmax runs over the images, and the mean over the classes."""
    return mean(
        -(y * (cosines[view] / 0.1).softmax(axis).log()).sum(axis).mean()
        for large, y in enumerate(targets)
        for view in range(len(cosines))
        if view != large
    )


def uno_loss(h, heads, axis=1):
    return mean(swapped(torch.cat([h, g], -1), [padded(sinkhorn(view)) for view in g[:2]], axis) for g in heads)


def test_uno_v1():
    def transcription(model, batch):
        z = model.backbone(batch.views[0].flatten(0, 1)).mean((2, 3))
        z = torch.stack([unit(row) for row in z]).unflatten(0, (2, 9))
        h = model.head.known(z)
        return {"loss_cluster": uno_loss(h, model.head.novel(z), 0), "loss_over": uno_loss(h, model.head.over(z), 0)}

    check(build("UNOv1", head=DUAL_HEAD), transcription)


def test_rkd():
    model = build("RKD", head=DUAL_HEAD | {"overcluster": 0})
    model.teacher.known.weight.data.normal_()  # so that it differs from the student
    model.train()
    small, loss = torch.randn(2, 9, 3, 4, 4), model.loss
    model.loss = lambda batch: loss(Batch([*batch.views, small], *batch[1:]))

    def transcription(model, batch):
        z = model.encode([*batch.views, small])
        h, g = model.head.known(z), model.head.novel(z)
        cases = list(product(range(2), range(2), UNLABELLED))
        eta = {(k, v, i): softmax(torch.cat([h[v, i], g[k, v, i]]) / 0.4)[:KNOWN].sum() for k, v, i in cases}

        def term(k, v, i):
            seen = model.teacher.backbone(batch.views[0][v, i][None]).mean((0, 2, 3))
            q = softmax(cos(seen, row) / 0.4 for row in model.teacher.known.weight)
            return 16 * eta[k, v, i] / mean(eta.values()) * -(q * softmax(h[v, i] / 0.4).log()).sum()

        return {"loss_cluster": uno_loss(h, g), "loss_distil": 0.1 * mean(term(*case) for case in cases)}

    check(model, transcription)


@pytest.mark.parametrize(("experts", "earlier_steps"), [(True, 0), (True, 2), (False, 2)])
def test_comex(experts, earlier_steps):
    def targets(queue, k, v, outputs):
        """`outputs` holds the projections and the novel cosines of each expert."""
        y = {i: mean(sinkhorn(cosines[k, v])[i] for _, cosines in outputs) for i in UNLABELLED}
        if not earlier_steps:  # the queue of 12 is not full
            return padded(y)
        e = {i: unit(sum(unit(projections[k, v, i]) for projections, _ in outputs)) for i in UNLABELLED}
        keys, stored = [*queue.keys[5:, k, v], *e.values()], [*queue.targets[5:, k, v], *y.values()]
        for i in UNLABELLED:
            nearby = softmax(e[i] @ key.detach() / 0.1 for key in keys) @ torch.stack(stored)
            y[i] = (y[i] / 2 + nearby / 2) ** 2 / ((y[i] / 2 + nearby / 2) ** 2).sum()
        return padded(y)

    def transcription(model, batch):
        z = model.encode(batch.views)
        h, terms = model.head.known(z), {}
        if experts:
            a = model.labelled_expert(z)
            norms = [torch.stack([a[:, LABELLED, KNOWN:]] * 2).square().sum().sqrt()]
        for name, heads in ("cluster", model.head.novel), ("over", model.head.over):
            outputs = [heads.embed(z)]
            if experts:
                projections, b = model.unlabelled_experts[name].embed(z)
                outputs.append((projections, b[..., KNOWN:]))
            y = [[targets(model.queues[name], k, v, outputs) for v in range(2)] for k in range(2)]
            terms[f"loss_{name}"] = mean(swapped(torch.cat([h, outputs[0][1][k]], -1), y[k]) for k in range(2)) / 2
            if experts:
                chosen = b.clone()
                chosen[:, :, LABELLED] = 0
                chosen[:, :, LABELLED, : KNOWN + NOVEL] = a[:, LABELLED]
                terms[f"loss_batch_{name}"] = mean(swapped(chosen[k], y[k]) for k in range(2)) / 2
                norms.append(b[:, :, UNLABELLED, :KNOWN].square().sum().sqrt())
        return terms | ({"loss_stray": sum(norms) / 3} if experts else {})

    model = build("ComEx", head=DUAL_HEAD, queue_size=12, batch_experts=experts)
    for _ in range(earlier_steps):
        model.loss(random_batch(LABELS))
    check(model, transcription)
