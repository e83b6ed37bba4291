"""The check of random guesses."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from mmncd.listings.items import Item
from mmncd.project.batches import Batch
from mmncd.project.checking import describe_checks, drawn, interval, with_verdict
from mmncd.project.classes import Classes
from mmncd.project.project import Project


def guessed(count):
    """Every photo is guessed to be of class 0, and the first ones with the least confidence."""
    pile = Batch(items=[Item("a.png")] * count, keys=[b"%d" % row for row in range(count)])
    project = Project(classes=Classes().with_more(2)).with_batches(Batch(), pile)
    return project.guess(np.arange(count), id=0, confidence=np.linspace(0, 1, count))


@pytest.mark.parametrize(("right", "count"), [(0, 1), (27, 30), (30, 30)])
def test_the_interval_is_wilsons(right, count):
    assert interval(right, count) == pytest.approx(binomtest(right, count).proportion_ci(method="wilson"), abs=1e-4)


def test_the_interval_holds_the_true_share_though_the_wrong_guesses_are_the_unsure_ones():
    held = []
    for count in range(200, 700, 5):
        project = guessed(count)
        for _ in range(30):
            project = with_verdict(project, row := drawn(project), int(row < count / 5))
        low, high = describe_checks(project)["now"]["interval"]
        held.append(low <= 0.8 <= high and high - low < 0.35)
    assert np.mean(held) >= 0.9


def test_a_round_ends_when_the_guesses_are_no_longer_those_that_it_was_drawn_from():
    project = with_verdict(project := guessed(100), drawn(project), 0)

    def checked(later):
        return describe_checks(later)["now"]["checked"]

    assert checked(project.answer((row, 1) for row in range(3))) == 1
    assert checked(project.answer((row, 1) for row in range(30))) == 0
    assert checked(project.guess([5], id=1)) == 0
    assert checked(replace(project, classes=project.classes.merge(0, 1))) == 0
    assert checked(replace(project, classes=project.classes.rename({0: "cat"}))) == 1
