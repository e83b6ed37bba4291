"""`ClassDiscoverer`, as a scikit-learn user meets it."""

import pickle
import sys

import numpy as np
import pytest
from blobs import CENTRES, KNOWN, NUM_KNOWN, draw, joined, novel
from helpers import run
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mmncd import ClassDiscoverer, UserError
from mmncd.ops.matching import matched_hits

X, Y = joined(draw({0: 10} | novel(20, 30))[0])


@parametrize_with_checks([ClassDiscoverer()])
def test_the_estimator_checks(estimator, check):
    check(estimator)


def test_it_imports_neither_torch_nor_opencv():
    script = "import sys, mmncd; mmncd.ClassDiscoverer().fit([[0], [1]]).suggest(1); print(*sys.modules)"
    modules = run([sys.executable, "-c", script]).stdout.split()
    assert "sklearn" in modules
    assert not {"torch", "cv2", "mmengine"} & set(modules)


def test_given_labels_keep_their_numbers_and_new_classes_follow_the_highest():
    y = np.where(Y < 0, -1, 100 - 10 * Y)
    y[-1] = 100  # a wrong label stands too
    found = ClassDiscoverer().fit(X, y)
    assert found.labels_.tolist() == [100] * 10 + [102] * 20 + [101] * 30 + y[60:].tolist()
    assert found.classes_.tolist() == [50, 60, 70, 80, 90, 100, 101, 102]
    assert (found.num_new_, found.confidence_[60:].min()) == (2, 1)


def test_a_pickled_one_predicts_its_own_rows_and_fresh_ones():
    found = pickle.loads(pickle.dumps(ClassDiscoverer().fit(X, Y)))
    assert np.array_equal(found.predict(X), found.labels_)
    assert found.predict(draw({7: 2, 3: 2, 6: 1}, seed=5)[0]).tolist() == [6, 6, 3, 3, 7]
    assert len(found.suggest(3)) == 3


def test_it_works_in_a_pipeline_and_leaves_its_arguments_alone():
    features, labels = X.copy(), Y.copy()
    assert make_pipeline(StandardScaler(), ClassDiscoverer()).fit_predict(features, labels).max() == 7
    ClassDiscoverer().fit(features, labels)
    assert np.array_equal(features, X)
    assert np.array_equal(labels, Y)


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e4)])
def test_units_do_not_matter(scale, shift):
    moved = ClassDiscoverer().fit(X.astype(float) * scale + shift, Y)
    assert np.array_equal(moved.labels_, ClassDiscoverer().fit(X, Y).labels_)


@pytest.mark.parametrize("num_known", [1, NUM_KNOWN])
@pytest.mark.parametrize("count", [12, 25])  # with fewer rows than features, the axes do not span the space
def test_novelty_is_highest_for_unseen_classes(num_known, count):
    found = ClassDiscoverer().fit(*draw(dict.fromkeys(range(num_known), count)))
    seen, unseen = (found.novelty(draw(sizes, seed=3)[0]) for sizes in ({0: 30}, {20: 15, 21: 15}))
    assert np.mean(seen[:, None] < unseen) > 0.95


def test_questions_reach_every_new_class_first_and_every_unlabelled_row_in_the_end():
    pile, truth = draw({0: 30} | novel(40, 20, 10))
    features, labels = joined(np.concatenate([pile, pile[-5:]]))
    found = ClassDiscoverer().fit(features, labels)
    assert sorted(truth[found.suggest(3)]) == [6, 7, 8]
    everything = found.suggest(1000)
    assert sorted(everything) == list(range(105))
    assert sorted(everything[-5:]) == list(range(100, 105)), "copies come last"
    assert found.suggest(0).tolist() == []


def test_the_same_seed_gives_the_same_result():
    features, labels = joined(draw(novel(20, 20, 20), noise=2)[0])
    first, second = (ClassDiscoverer().fit(features, labels) for _ in range(2))
    assert np.array_equal(first.labels_, second.labels_)
    assert np.array_equal(first.confidence_, second.confidence_)


def test_an_image_between_two_classes_is_the_least_confident():
    pile, _ = draw(novel(30, 30))
    confidence = ClassDiscoverer(2, True).fit(*joined(np.vstack([pile, pile.mean(0)]))).confidence_[:61]
    assert confidence.argmin() == 60
    assert 0 < confidence.min() < 0.8 < np.median(confidence) <= 1


def test_classes_cut_out_of_noise_get_a_low_confidence():
    noise = np.random.default_rng(0).normal(size=(200, 300))
    assert np.median(ClassDiscoverer(5).fit(noise).confidence_) < 0.5


@pytest.mark.parametrize("width", [2, 5])
def test_few_dimensions(width):
    truth = np.repeat(np.arange(4), 40)
    features = np.arange(4)[truth, None] * np.full(width, 10) + np.random.default_rng(0).normal(size=(160, width))
    found = ClassDiscoverer().fit(features, np.where(truth < 2, truth, -1))
    assert matched_hits(found.labels_, truth).all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("all_new", [False, True])
@pytest.mark.parametrize("known_rows", [[0, 1, 25, 26], [0, 0, 25, 25], [0, 0, 0, 0], [0, 25], [0], []])
@pytest.mark.parametrize("pile_rows", [[0], [50], [50, 75], [50, 51, 75, 76, 100], [50] * 9, [0] * 3])
def test_tiny_inputs_and_copies(known_rows, pile_rows, all_new):
    labels, count = np.arange(len(known_rows)) * 2 // max(len(known_rows), 1), len(pile_rows)
    features, labels = joined(KNOWN[0][pile_rows], (KNOWN[0][known_rows], labels))
    first = labels.max() + 1
    for num_new in (None, 1, count):
        found = ClassDiscoverer(num_new, all_new).fit(features, labels)
        classes = found.labels_[:count]
        assert set(classes[classes >= first]) == set(range(first, first + found.num_new_))
        assert len(set(classes)) <= len(set(pile_rows))
        assert np.isfinite([found.confidence_, found.novelty(features)]).all()
        assert not all_new or classes.min() == first
        assert sorted(found.suggest(count)) == list(range(count))


@pytest.mark.parametrize(
    ("options", "y", "words"),
    [
        (dict(num_new=61), Y, "from 0 to 60"),
        (dict(num_new=-1), Y, "from 0"),
        (dict(num_new=2.5), Y, "whole number"),
        (dict(num_new=0, all_new=True), Y, "from 1"),
        (dict(num_new=0), None, "from 1"),
        ({}, Y[1:], "210 rows, but y has 209"),
        ({}, Y - 1, "-1 for an unlabelled row"),
        ({}, Y + 0.5, "whole numbers"),
        ({}, Y.astype(str), "whole numbers"),
    ],
)
def test_impossible_requests_are_refused(options, y, words):
    with pytest.raises(UserError, match=words) as refusal:
        ClassDiscoverer(**options).fit(X, y)
    assert isinstance(refusal.value, ValueError)


def test_a_copy_of_a_labelled_row_gets_its_label():
    odd = (CENTRES[30] + CENTRES[31])[None].astype(np.float32)
    features, labels = joined(odd, (np.concatenate([KNOWN[0], odd]), np.r_[KNOWN[1], 3]))
    assert ClassDiscoverer().fit(features, labels).labels_[0] == 3


@pytest.mark.parametrize("num_new", [None, 5])
def test_it_finds_the_new_digits_among_real_images(num_new):
    """Five digits are known, and half of their images are in the pile. One split can be ten points off the next."""
    (pixels, truth), counts, accuracies = load_digits(return_X_y=True), [], []
    for known in (range(5), range(5, 10), range(0, 10, 2), range(1, 10, 2)):
        labels = np.where(np.isin(truth, known) & (np.arange(len(truth)) % 2 == 0), truth, -1)
        found, pile = ClassDiscoverer(num_new).fit(pixels, labels), labels == -1
        counts.append(found.num_new_)
        accuracies.append(matched_hits(found.labels_[pile], truth[pile]).mean())
    assert abs(np.mean(counts) - 5) <= 2, "a digit that is written in two styles may come out as two"
    assert np.mean(accuracies) > 0.8
