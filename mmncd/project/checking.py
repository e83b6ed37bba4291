"""How many of the guesses are right, by a person's verdict on some that are drawn at random."""

from dataclasses import replace
from hashlib import sha256
from math import sqrt
from typing import Any

import numpy as np

from mmncd.project.project import Project, Round

DRIFT = 0.05  # a round speaks for the guesses until this share of them has been answered in other ways
Z = 1.96  # for an interval of 95%


def current_round(project: Project) -> Round:
    """The last one if it still speaks for the guesses, or else a fresh one."""
    guessed = project.classes.roots[project.guesses["id"]]
    fresh = Round(sha256(guessed.tobytes()).hexdigest()[:12], project.step, int(np.sum(~project.labelled)))
    if not project.checks or (last := project.checks[-1]).basis != fresh.basis:
        return fresh
    return last if last.pool - last.checked - fresh.pool <= DRIFT * last.pool else fresh


def drawn(project: Project) -> int | None:
    """The row to check next. It follows from the project, so looking again never draws an easier one."""
    rows = np.flatnonzero(~project.labelled)
    seed = [len(project.ids), sum(past.checked for past in project.checks)]
    return int(np.random.default_rng(seed).choice(rows)) if len(rows) else None


def with_verdict(project: Project, row: int, number: int | None) -> Project:
    """The drawn `row` is of that class. If the person cannot tell, it counts as wrong: hard photos may not drop out."""
    now = current_round(project)
    earlier = [past for past in project.checks if past is not now]
    is_right = number is not None and project.classes.roots[number] == project.ids[row]
    checked = replace(
        project, checks=(*earlier, now._replace(checked=now.checked + 1, right=now.right + int(is_right)))
    )
    return checked if number is None else checked.answer([(row, number)])


def describe_checks(project: Project) -> dict[str, Any]:
    """Every round, the one that speaks for today's guesses, and all of them together."""

    def tally(*rounds: Round) -> dict[str, Any]:
        right, checked = sum(each.right for each in rounds), sum(each.checked for each in rounds)
        return dict(right=right, checked=checked, interval=interval(right, checked))

    rounds = [tally(each) | dict(step=each.step) for each in project.checks]
    return dict(rounds=rounds, now=tally(current_round(project)), overall=tally(*project.checks), row=drawn(project))


def interval(right: int, count: int) -> tuple[float, float]:
    """Wilson's (1927), which holds for a few photos too, and when all of them are right."""
    centre, half = right + Z**2 / 2, Z * sqrt(right * (count - right) / max(count, 1) + Z**2 / 4)
    return (centre - half) / (count + Z**2), (centre + half) / (count + Z**2)
