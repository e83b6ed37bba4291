"""What the method finds, on features with a known answer."""

import tracemalloc

import numpy as np
import pytest
from blobs import CENTRES, KNOWN, NUM_KNOWN, WIDTH, draw, joined, novel
from sklearn.datasets import make_blobs

from mmncd import ClassDiscoverer
from mmncd.discovery.checks import self_check
from mmncd.discovery.fitting import by_kmeans
from mmncd.discovery.space import fit_space
from mmncd.ops.matching import matched_hits
from mmncd.project.advice import warnings_about


def classes_of(pile, known=KNOWN, **options):
    return ClassDiscoverer(**options).fit(*joined(pile, known)).labels_[: len(pile)]


def warnings_of(pile, known=KNOWN, method=None, num_new=None, all_new=False):
    features, labels = joined(pile, known)
    found = ClassDiscoverer(num_new, all_new)
    found._method = method
    found.fit(features, labels)
    return found, list(warnings_about(found, features, self_check(found._fit), num_new))


def assert_right(classes, truth, num_known=NUM_KNOWN):
    known = truth < num_known
    assert np.array_equal(classes[known], truth[known])
    assert (classes[~known] >= num_known).all()
    assert matched_hits(classes[~known], truth[~known]).all()


@pytest.mark.parametrize("method", [None, by_kmeans])
def test_the_known_classes_teach_what_to_ignore(method):
    pile, truth = draw(novel(25, 25, 25, 25))
    pile[:, :3] *= 2
    found, warnings = warnings_of(pile, num_new=4, all_new=True, method=method)
    assert matched_hits(found.labels_[:100], truth).mean() > 0.95
    assert warnings == []


def test_a_held_out_point_is_placed_as_if_it_had_not_been_fitted_on():
    random, labels = np.random.default_rng(0), np.arange(120) // 20
    features = random.normal(size=(6, 200))[labels] + random.normal(size=(120, 200)) * np.geomspace(3, 0.5, 200)
    features, labels[-1] = features - features.mean(0), -1
    space = fit_space(features, labels)
    refitted = fit_space(features, np.r_[-1, labels[1:]])(features)
    fair, flattered = (
        points[0] @ space(features)[1:5].T for points in (space.held_out(features, labels), space(features))
    )
    expected = refitted[0] @ refitted[1:5].T
    assert np.abs(fair - expected).mean() < np.abs(flattered - expected).mean() / 2


@pytest.mark.parametrize("num_new", [5, None])
def test_sizes_ten_to_one_come_out_largest_first(num_new):
    pile, truth = draw(novel(5, 50, 8, 22, 13))
    classes = classes_of(pile, num_new=num_new, all_new=True)
    assert_right(classes, truth)
    assert np.bincount(classes)[NUM_KNOWN:].tolist() == [50, 22, 13, 8, 5]


@pytest.mark.parametrize("count", [1, 2, 7, 25])
def test_the_count_is_estimated(count):
    found = ClassDiscoverer(all_new=True).fit(*joined(draw(novel(*[20] * count))[0]))
    assert abs(found.num_new_ - count) <= count // 10
    assert found.num_new_range_[0] <= count <= found.num_new_range_[1]


@pytest.mark.parametrize("sizes", [(200, 100, 50), (300, 300, 30, 30), (500,), (4, 4, 4), (1000, 15)])
def test_the_count_holds_at_any_sizes(sizes):
    pile, truth = draw(novel(*sizes))
    assert_right(classes_of(pile, all_new=True), truth)


def test_two_very_tight_classes_are_not_taken_for_one():
    pile, truth = draw(novel(20, 20), noise=0.02, nuisance=0.02)
    assert_right(classes_of(pile, all_new=True), truth)


@pytest.mark.parametrize("num_new", [3, None])
def test_known_classes_in_the_pile_get_their_names(num_new):
    pile, truth = draw(dict.fromkeys(range(NUM_KNOWN), 6) | novel(24, 24, 24))
    assert_right(classes_of(pile, num_new=num_new), truth)


@pytest.mark.parametrize("num_new", [0, None])
def test_a_pile_of_known_classes_has_no_new_one(num_new):
    pile, truth = draw(dict.fromkeys(range(NUM_KNOWN), 15))
    assert np.array_equal(classes_of(pile, num_new=num_new), truth)


@pytest.mark.parametrize("num_new", [1, None])
@pytest.mark.parametrize("size", [15, 1500])
def test_a_rare_class_among_known_ones_is_found(size, num_new):
    pile, truth = draw(dict.fromkeys(range(NUM_KNOWN), size) | novel(5 if size == 15 else 20), nuisance=1)
    known = draw(dict.fromkeys(range(NUM_KNOWN), 25), seed=0, nuisance=1)
    assert_right(classes_of(pile, known, num_new=num_new), truth)


@pytest.mark.parametrize("noise", [0, 0.05], ids=["copies", "bursts"])
@pytest.mark.parametrize("num_known", [NUM_KNOWN, 0])
def test_repeats_change_neither_the_count_nor_the_classes(num_known, noise):
    known = draw(dict.fromkeys(range(num_known), 25), seed=0, nuisance=1)
    pile, _ = draw(novel(15, 12, 9), nuisance=1)
    repeated = np.repeat(pile, 4, axis=0) + noise * np.random.default_rng(0).normal(size=(4 * len(pile), WIDTH))
    assert np.array_equal(classes_of(repeated, known), np.repeat(classes_of(pile, known), 4))


@pytest.mark.parametrize(
    ("sizes", "spread", "examples"),
    [
        ([60] * 6, [1] * 5 + [0.3], [20, 20]),
        ([60] * 8, [1] * 2 + [0.3] * 6, [20, 20]),
        ([5] * 10, 1, []),
        ([12] * 30, 1, [2] * 30),
    ],
)
def test_small_or_tight_classes_are_not_taken_for_bursts(sizes, spread, examples):
    features, truth = make_blobs(sizes, 64, cluster_std=spread, shuffle=False, random_state=0)
    labels = np.full(len(truth), -1)
    for label, count in enumerate(examples):
        labels[np.flatnonzero(truth == label)[:count]] = label
    assert_right(ClassDiscoverer().fit_predict(features, labels), truth, len(examples))


def test_long_bursts_need_no_labels():
    pile, truth = draw(novel(15, 12, 9), nuisance=1)
    repeated = np.repeat(pile, 20, axis=0) + 0.02 * np.random.default_rng(0).normal(size=(20 * len(pile), WIDTH))
    assert_right(ClassDiscoverer().fit_predict(repeated), np.repeat(truth, 20), 0)


@pytest.mark.parametrize("examples", [1, 3])
def test_a_few_labels_name_the_rest_of_their_class(examples):
    pile, truth = draw({0: 10} | novel(30, 30, 30))
    more = draw({NUM_KNOWN: examples}, seed=2)
    known = np.concatenate([KNOWN[0], more[0]]), np.concatenate([KNOWN[1], more[1]])
    assert_right(classes_of(pile, known), truth, NUM_KNOWN + 1)


def test_every_known_class_may_have_a_single_example():
    pile, truth = draw(dict.fromkeys(range(5), 20), nuisance=1)
    assert_right(classes_of(pile, draw(dict.fromkeys(range(3), 1), seed=2, nuisance=1)), truth, 3)


@pytest.mark.parametrize("sizes", [{0: 100}, {0: 100, 1: 12, 2: 8}])
def test_one_known_class_as_on_a_production_line(sizes):
    pile, truth = draw(sizes)
    assert_right(classes_of(pile, draw({0: 40}, seed=2)), truth, 1)


def test_no_known_class():
    pile, truth = draw({0: 30, 1: 20, 2: 25, 3: 10}, nuisance=1)
    assert_right(ClassDiscoverer().fit(pile).labels_, truth, 0)


@pytest.mark.parametrize("bulk", [novel(30_000, 15_000, 4950), {0: 25_000, 1: 24_950}], ids=["new", "known"])
def test_a_class_of_50_in_50_000_is_found_in_bounded_memory(bulk):
    pile, truth = draw(bulk | {30: 50}, nuisance=1)
    tracemalloc.start()
    classes = classes_of(pile, draw(dict.fromkeys(range(NUM_KNOWN), 25), seed=0, nuisance=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_right(classes, truth)
    assert peak < len(pile) ** 2 / 5


def test_all_new_holds_even_for_known_images_and_says_so():
    found, (warning,) = warnings_of(draw({0: 5} | novel(30, 30))[0], num_new=2, all_new=True)
    assert (found.labels_[:65] >= NUM_KNOWN).all()
    assert "5 of the pile's images look more like a known class" in warning


def test_features_that_say_nothing_are_warned_of():
    noise = np.random.default_rng(0).normal(size=(350, WIDTH)).astype(np.float32)
    assert "self-check" in warnings_of(noise[150:], (noise[:150], KNOWN[1]), num_new=4, all_new=True)[1][0]
    assert "unstable" in warnings_of(noise, draw({}), num_new=4)[1][0]


def test_one_class_that_takes_nearly_all_is_warned_of():
    pile = np.vstack([np.repeat(CENTRES[10:11], 95, axis=0), CENTRES[11:13]]).astype(np.float32)
    assert "holds 98%" in warnings_of(pile, num_new=3, all_new=True)[1][0]
    assert "only 3 of the 4" in warnings_of(pile, num_new=4, all_new=True)[1][0]


def test_the_self_check_is_told_only_what_the_user_knows():
    """Each known class has two far halves. The count is needed to see them as one, but the labels cannot teach that."""
    halves, truth = draw(dict.fromkeys(range(12), 15), nuisance=0.4)
    known = halves + 2 * CENTRES[20 + truth // 2], truth // 2
    features, labels = joined(known[0][:4] + 1, known)
    told, untold = (self_check(ClassDiscoverer(count, True).fit(features, labels)._fit) for count in (2, None))
    assert untold < 0.7 < 0.9 < told


def test_names_and_order_play_no_part():
    features, labels = joined(draw(dict.fromkeys(range(NUM_KNOWN), 30) | novel(40, 30, 20), noise=2)[0])
    order, names = np.random.default_rng(0).permutation(len(labels)), np.array([3, 5, 0, 1, 4, 2, 6, 7, 8, 9, 10, -1])
    first, second = (
        ClassDiscoverer().fit(features, labels),
        ClassDiscoverer().fit(features[order], names[labels][order]),
    )
    assert first.confidence_.min() < 0.5, "the classes overlap, so another draw would show"
    assert np.array_equal(names[first.labels_][order], second.labels_)


def many_classes(count, size):
    random, truth = np.random.default_rng(0), np.arange(count).repeat(size)
    return (random.normal(size=(count, 64))[truth] + 0.6 * random.normal(size=(len(truth), 64))).astype(
        np.float32
    ), truth


@pytest.mark.parametrize("num_known", [100, 0])
def test_a_hundred_new_classes_are_found(num_known):
    features, truth = many_classes(num_known + 100, 20)
    labels = np.where((truth < num_known) & (np.arange(len(truth)) % 2 == 0), truth, -1)
    assert 90 <= ClassDiscoverer().fit(features, labels).num_new_ <= 110


def test_a_count_that_meets_its_limit_says_so():
    with pytest.warns(UserWarning, match="met its limit"):
        ClassDiscoverer().fit(many_classes(300, 8)[0])


@pytest.mark.parametrize("size", [40, 600])
def test_new_photos_of_one_class_give_one_class(size):
    pile, truth = draw(dict.fromkeys(range(NUM_KNOWN), size) | novel(size))
    assert_right(classes_of(pile), truth)


def test_hints_teach_and_their_rows_may_move():
    pile, _ = draw(novel(30, 30))
    features, labels = joined(pile)
    hints = np.full(len(labels), -1)
    hints[:20], hints[30:50], hints[0] = 20, 10, 10
    found = ClassDiscoverer().fit(features, labels, hints)
    assert (found.labels_[:60].tolist(), found.num_new_) == ([20] * 30 + [10] * 30, 0)
