"""Which images are of no class so far. No threshold on single images tells this well, so whole groups are judged."""

import numpy as np

from mmncd.discovery.arrays import UNLABELLED, cosine_to_the_rest, renumber, sample, unit
from mmncd.discovery.points import Points, usual_cosines
from mmncd.discovery.trees import Tree
from mmncd.discovery.tuning import Tuning

WORST = 400  # images that the search for small classes looks at, or a third of the pile
EXAMPLES = 20  # or a tenth of its members, that stand in for the labels of a class that has hardly any


def detect_new(points: Points, tuning: Tuning) -> np.ndarray:
    """Each point's known class, or else its group, from `num_known` on."""
    pile = points.pile
    cosines, to_own = points.cosines(points.labels)
    classes = points.nearest(cosines)
    usual, deviation = usual_cosines(to_own, points.labels[~pile])
    remoteness = usual[classes] - cosines[np.arange(len(classes)), classes]
    remoteness -= 2 * tuning.member_cost * deviation
    is_example = ~pile & ~points.closed[points.labels]
    tree = Tree(points.fitted[pile])
    gaps = _gaps(tree, points.fitted[pile], points.fresh[is_example], classes[is_example])
    groups = _groups(tree, _evidence(tree, remoteness[pile], gaps) / deviation, tuning.group_cost)
    classes[pile] = np.where(groups == UNLABELLED, classes[pile], points.num_known + groups)
    return renumber(classes)


def with_small_classes(points: Points, classes: np.ndarray, tuning: Tuning) -> np.ndarray:
    """A sample misses a small class. So the same search runs once more, on the images that fit their class worst."""
    _, to_own = points.cosines(classes)
    usual, deviation = usual_cosines(to_own, classes)
    remoteness, is_example = usual[classes] - to_own, ~points.pile
    for number in np.flatnonzero(np.bincount(classes, is_example) < EXAMPLES / 4):
        members = np.flatnonzero(classes == number)
        is_example[members[sample(len(members), max(EXAMPLES, len(members) // 10), seed=0)]] = True
    rows = np.flatnonzero(~is_example)
    if len(rows := rows[np.argsort(-remoteness[rows])[: min(WORST, len(rows) // 3)]]) < 2:
        return classes
    # The larger the pile, the more remote its worst images are by chance.
    excess = remoteness[rows] - max(remoteness[rows[-1]], 0)
    tree, examples = Tree(points.fitted[rows]), points.fitted[is_example]
    evidence = _evidence(tree, excess, _gaps(tree, points.fitted[rows], examples, classes[is_example])) / deviation
    # A mode within a class, such as a 7 with a crossbar, would draw some of that class's examples.
    claims = (unit(tree.totals(points.fitted[rows])) @ examples.T > to_own[is_example]).sum(1)
    groups = _groups(tree, evidence - tuning.claim_cost * claims, tuning.small_cost)
    classes = classes.copy()
    classes[rows] = np.where(groups == UNLABELLED, classes[rows], classes.max() + 1 + groups)
    return renumber(classes)


def _gaps(tree: Tree, points: np.ndarray, examples: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """[node]: how much more its members are like each other than the nearest `examples` are like them."""
    sums = tree.totals(points)
    top, squares = min(3, int(np.median(np.unique(classes, return_counts=True)[1]))), np.square(sums).sum(1)
    nearest = np.partition(unit(sums) @ examples.T, -top)[:, -top:]
    return cosine_to_the_rest(squares / tree.sizes, squares) - nearest.mean(1)


def _evidence(tree: Tree, remoteness: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """[node], for each member. New photos lie far from every class. So do odd ones, but those leave no gap."""
    return np.where(tree.sizes > 1, (tree.means(remoteness) + gaps) / 2, tree.means(remoteness))


def _groups(tree: Tree, evidence: np.ndarray, cost: float) -> np.ndarray:
    """Each point's group from 0, or UNLABELLED. One or two images may be of one odd object, so they cost double."""
    groups = tree.best_groups(tree.sizes * evidence - cost * (1 + (tree.sizes < 3)))
    groups[groups != UNLABELLED] = renumber(groups[groups != UNLABELLED])
    return groups
