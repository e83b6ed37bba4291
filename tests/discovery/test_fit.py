import tracemalloc

import numpy as np
import pytest

from mmncd.discovery.clusterers import BY_NAME
from mmncd.discovery.fit import fit
from mmncd.discovery.options import MAX_CLUSTERS, METHODS
from mmncd.errors import UserError
from mmncd.ops.matching import matched_hits

WIDTH, NUM_KNOWN = 48, 6
CENTRES = np.random.default_rng(0).normal(size=(40, WIDTH))


def draw(sizes, seed=1, noise=0.4, nuisance=4.0):
    """Features and classes. Three axes, shared by all classes, vary far more than the classes differ."""
    classes = np.repeat(list(sizes), list(sizes.values()))
    scale = np.r_[[nuisance] * 3, [noise] * (WIDTH - 3)]
    features = CENTRES[classes] + scale * np.random.default_rng(seed).normal(size=(len(classes), WIDTH))
    return features.astype(np.float32), classes


def novel(*sizes):
    return dict(enumerate(sizes, NUM_KNOWN))


KNOWN = draw(dict.fromkeys(range(NUM_KNOWN), 25), seed=0)


def test_every_method_on_offer_exists():
    assert tuple(BY_NAME) == METHODS


@pytest.mark.parametrize("method", METHODS)
def test_the_known_classes_teach_what_to_ignore(method):
    pile, truth = draw(novel(25, 25, 25, 25))
    pile[:, :3] *= 2
    found = fit(*KNOWN, pile, num_new=4, all_new=True, method=method)
    assert matched_hits(found.classes, truth).mean() > 0.95
    assert found.self_check > 0.9
    assert found.warnings == []


def test_sizes_ten_to_one_come_out_largest_first():
    pile, truth = draw(novel(4, 40, 7, 22, 13))
    found = fit(*KNOWN, pile, num_new=5, all_new=True)
    assert matched_hits(found.classes, truth).all()
    assert np.bincount(found.classes)[NUM_KNOWN:].tolist() == [40, 22, 13, 7, 4]


@pytest.mark.parametrize("count", [1, 2, 7, 25])
def test_the_count_is_estimated(count):
    found = fit(*KNOWN, draw(novel(*[20] * count))[0], all_new=True)
    assert abs(found.num_new - count) <= count // 10
    assert found.num_new_range[0] <= count <= found.num_new_range[1]


def test_two_very_tight_classes_are_not_taken_for_one():
    found = fit(*KNOWN, draw(novel(20, 20), noise=0.02, nuisance=0.02)[0], all_new=True, self_check=False)
    assert (found.num_new, found.warnings) == (2, [])


@pytest.mark.parametrize("num_new", [3, None])
def test_known_classes_in_the_pile_get_their_names(num_new):
    pile, truth = draw(dict.fromkeys(range(NUM_KNOWN), 6) | novel(24, 24, 24))
    found = fit(*KNOWN, pile, num_new=num_new)
    known = truth < NUM_KNOWN
    assert found.num_new == 3
    assert (found.classes == truth)[known].mean() > 0.95
    assert (found.classes[~known] >= NUM_KNOWN).all()
    assert matched_hits(found.classes[~known], truth[~known]).all()


@pytest.mark.parametrize("num_new", [0, None])
def test_a_pile_of_known_classes_has_no_new_one(num_new):
    pile, truth = draw(dict.fromkeys(range(NUM_KNOWN), 15))
    found = fit(*KNOWN, pile, num_new=num_new)
    assert found.num_new == 0
    assert np.array_equal(found.classes, truth)


def test_all_new_holds_even_for_known_images_and_says_so():
    found = fit(*KNOWN, draw({0: 5} | novel(30, 30))[0], num_new=2, all_new=True)
    assert (found.classes >= NUM_KNOWN).all()
    assert "5 of the pile's images look more like a known class" in found.warnings[0]


def test_the_nearest_known_class_is_the_look_alike():
    pile, _ = draw({4: 30, 1: 20})
    found = fit(*KNOWN, pile + 0.5 * CENTRES[-1].astype(np.float32), num_new=2, all_new=True)
    assert found.nearest_known.tolist() == [4, 1]


def test_an_image_between_two_classes_is_the_least_confident():
    pile, _ = draw(novel(30, 30))
    found = fit(*KNOWN, np.vstack([pile, pile.mean(0)]), num_new=2, all_new=True)
    assert found.confidence.argmin() == 60
    assert 0 < found.confidence.min() < found.confidence.max() <= 1


def test_features_that_say_nothing_are_warned_of():
    noise = np.random.default_rng(0).normal(size=(350, WIDTH)).astype(np.float32)
    found = fit(noise[:150], KNOWN[1], noise[150:], num_new=4, all_new=True)
    assert found.self_check < 0.6
    assert "collapsed" in found.warnings[0]
    assert "self-check" in found.warnings[1]


def test_one_class_that_takes_nearly_all_is_warned_of():
    pile = np.vstack([np.repeat(CENTRES[10:11], 95, axis=0), CENTRES[11:13]]).astype(np.float32)
    assert "holds 98%" in fit(*KNOWN, pile, num_new=3, all_new=True).warnings[0]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("all_new", [False, True])
@pytest.mark.parametrize("known_rows", [[0, 1, 25, 26], [0, 0, 25, 25], [0, 0, 0, 0]])
@pytest.mark.parametrize("pile_rows", [[0], [50], [50, 75], [50, 51, 75, 76, 100], [50] * 9, [0] * 3])
def test_tiny_inputs_and_copies(known_rows, pile_rows, all_new):
    features = KNOWN[0]
    for num_new in (None, 1, len(pile_rows)):
        found = fit(features[known_rows], np.array([0, 0, 1, 1]), features[pile_rows], num_new=num_new, all_new=all_new)
        assert set(found.classes) - {0, 1} == set(range(2, 2 + found.num_new))
        assert len(set(found.classes)) <= len(set(pile_rows))
        assert np.isfinite(found.confidence).all()
        assert found.self_check is None
        if all_new:
            assert found.classes.min() == 2
        if num_new and found.num_new < num_new:
            assert "collapsed" in found.warnings[0]


def test_the_same_input_gives_the_same_result():
    pile, _ = draw(novel(20, 20, 20), noise=2)
    first, second = (fit(*KNOWN, pile) for _ in range(2))
    assert np.array_equal(first.classes, second.classes)
    assert np.array_equal(first.confidence, second.confidence)


@pytest.mark.parametrize("sizes", [(200, 100, 50), (300, 300, 30, 30)])
def test_rare_classes_are_not_merged_to_make_two_equal_halves(sizes):
    assert fit(*KNOWN, draw(novel(*sizes))[0], all_new=True, self_check=False).num_new == len(sizes)


def test_a_large_pile_is_searched_by_sample_and_labelled_in_full():
    pile, truth = draw(novel(20000, 10000, 5000))
    tracemalloc.start()
    found = fit(*KNOWN, pile)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert matched_hits(found.classes, truth).mean() > 0.99
    assert peak < len(pile) ** 2 / 10


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (dict(num_new=MAX_CLUSTERS + 1), f"to {MAX_CLUSTERS}"),
        (dict(num_new=-1), "from 0"),
        (dict(num_new=0, all_new=True), "from 1"),
        (dict(num_new=6), "too few images"),
        (dict(method="magic"), "prototypes, iic, kmeans"),
    ],
)
def test_impossible_requests_are_refused(options, words):
    with pytest.raises(UserError, match=words):
        fit(*KNOWN, KNOWN[0][:5], **options)
