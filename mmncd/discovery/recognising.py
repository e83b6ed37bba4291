"""Telling the pile's images of known classes from the rest. No threshold on single images does this well.

So whole groups are judged. Every node of a tree over the pile is a candidate, and each of its points adds evidence.
"""

import numpy as np

from mmncd.discovery.arrays import UNLABELLED, class_sums, cosine_to_the_rest, renumber, unit
from mmncd.discovery.trees import Tree

# Evidence is counted in standard deviations of a labelled point's cosine to its class. The weights and costs were
# tuned with tools/benchmark_discover.py, to find rare classes without raising false ones.
REMOTENESS_WEIGHT = 0.7  # for lying far from every class; the rest is for keeping apart from the labelled points
POINT_COST = 0.6  # what a point must show before it adds anything
GROUP_COST = 3  # what a group must gather. One or two points need twice that, as they may be of one odd object
PLAINLY_NEW = 0.1  # a pile with this share of new points is no false alarm, and is judged again more leniently
PRIOR_EXAMPLES = 5  # a class's usual cosine leans towards the mean of all, as if that were this many examples
USUAL_PILE = 80  # the size at which GROUP_COST holds. A larger pile offers more groups, so each must show more


def recognise(
    pile: np.ndarray, known: np.ndarray, held_out: np.ndarray, labels: np.ndarray, num_known: int
) -> np.ndarray:
    """Each pile point's known class, or else the number of its group, from `num_known` on.

    `known` are the labelled points, and `held_out` the same as the space would place them if they were not.
    """
    sums, examples = class_sums(known, labels), np.bincount(labels)
    cosines = np.where(examples > 0, pile @ unit(sums).T, -np.inf)
    classes, own = cosines.argmax(1), (held_out * unit(sums[labels] - known)).sum(1)
    usual = own.mean() + np.bincount(labels, own - own.mean()) / (examples + PRIOR_EXAMPLES)
    deviation = max((own - usual[labels]).std(), 1e-4)

    tree = Tree(pile)
    group_sums, sizes = tree.totals(pile), tree.sizes
    remoteness = tree.means(usual[classes] - cosines.max(1)) / deviation
    # Odd photos of a known class are remote too, but some labelled photos are as like them as they are like each other.
    squares, top = np.square(group_sums).sum(1), min(3, examples[examples > 0].min())
    cohesion = np.where(sizes > 1, cosine_to_the_rest(squares / sizes, squares), own.mean())
    gap = (cohesion - np.partition(unit(group_sums) @ held_out.T, -top)[:, -top:].mean(1)) / deviation
    # The more the pile outnumbers a class's examples, the more kinds of photo those have happened to miss.
    costs = GROUP_COST + tree.means(np.bincount(classes)[classes] / examples[classes]) / 2

    evidence = REMOTENESS_WEIGHT * remoteness + (1 - REMOTENESS_WEIGHT) * gap - POINT_COST
    by_chance = GROUP_COST * (sizes < 3) + np.log(len(pile) / USUAL_PILE)
    groups = tree.best_groups(sizes * evidence - costs - by_chance)
    if np.mean(groups != UNLABELLED) > PLAINLY_NEW:
        groups = tree.best_groups(sizes * (remoteness + gap) / 2 - costs)
    classes[groups != UNLABELLED] = num_known + renumber(groups[groups != UNLABELLED])
    return classes
