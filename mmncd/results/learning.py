"""Fitting a result's features, with all that a person has said about them."""

from dataclasses import replace

import numpy as np

from mmncd.discovery.arrays import UNLABELLED
from mmncd.discovery.checks import self_check
from mmncd.discovery.fitting import Fit, Job
from mmncd.discovery.relearning import refit, uncontested
from mmncd.discovery.rows import Features, some_rows
from mmncd.embedding.embedded import Embedded
from mmncd.errors import UserError
from mmncd.results.advice import warnings_about
from mmncd.results.request import method_named
from mmncd.results.result import Result
from mmncd.results.state import JUNK, Class, State


def state_for(data: Embedded, earlier: State | None = None) -> State:
    """The state of images before a fit. Whatever an `earlier` one holds about the same content is taken over."""
    state = earlier or State((), [], 0, np.empty(0, int), np.empty(0))
    state, numbers = replace(state, classes=tuple(replace(item, is_new=True) for item in state.classes)), []
    for name in data.inputs.classes:
        if (number := state.find(name, label_first=True)) is None:
            state, number = replace(state, classes=(*state.classes, Class(name))), len(state.classes)
        state = state.changed(number, is_new=False)
        numbers.append(number)
    labels, pile = data.inputs.labels(), slice(state.num_known, None)
    before = dict(zip(state.keys[pile], zip(state.ids[pile], state.confidence[pile], strict=True), strict=True))
    rows = [
        (numbers[n], 1) if n >= 0 else before.get(key, (UNLABELLED, 0))
        for key, n in zip(data.keys, labels, strict=True)
    ]
    ids, confidence = np.array(rows, float).T
    # A photo that has been put into a known class since it was answered is of that class.
    was_known = set(state.keys[: state.num_known])
    given = {key: numbers[n] for key, n in zip(data.keys, labels, strict=True) if n >= 0 and key not in was_known}
    state = replace(state, answers={key: given.get(key, number) for key, number in state.answers.items()})
    state = replace(
        state, keys=data.keys, num_known=int(np.sum(labels >= 0)), ids=ids.astype(int), confidence=confidence
    )
    return state.with_answers(state.answers)


def learn(result: Result, features: Features, num_new: int | None = None, afresh: bool = False) -> tuple[Result, Fit]:
    """Give every photo that has no answer a class. The `Fit` is of the rows that are not junk.

    Args:
        num_new: The number of new classes, the named ones included. By default it stays if a person chose it.
        afresh: As `discover` does: keep only the classes that a person has touched, and run the self-check.
    """
    state, summary, kept = result.state, dict(result.summary), result.state.ids != JUNK
    if not kept.any():
        raise UserError("Every image is junk, so there is nothing to learn from. Move some back to a class.")
    features = features if kept.all() else some_rows(features, kept)
    ids, labels = state.ids[kept], np.where(state.labelled, state.ids, UNLABELLED)[kept]
    pile = slice(int(kept[: state.num_known].sum()), None)

    new = {number for number in state.present if state.classes[number].is_new}
    held = {
        n for n in state.present if state.classes[n].is_held or (n in new and (state.classes[n].name or n in labels))
    }
    calm, may_add = set(uncontested(some_rows(features, pile), labels[pile], ids[pile])), afresh or UNLABELLED in ids
    if not afresh:
        held |= new & calm
    closed = set(state.present) - new - held - set(labels[pile].tolist()) if summary["all_new"] else set()
    if num_new is not None or state.keeps_count:
        least = 0 if held or set(labels.tolist()) - {UNLABELLED, *closed} else 1  # the pile must have somewhere to go
        wanted = (len(new) if num_new is None else num_new) - len(held & new)
        num_new = min(max(wanted, least), int(np.sum(labels == UNLABELLED)))
    whole = {number for number in calm if may_add or state.classes[number].is_held}
    job = Job(num_new, tuple(sorted(closed)), method_named(summary["method"]))
    found = refit(features, labels, ids, sorted(held), job, len(state.classes) if may_add else None, whole)

    all_ids, confidence = state.ids.copy(), state.confidence.copy()
    all_ids[kept], confidence[kept] = found.labels, found.confidence
    state = replace(state.with_classes(found.num_new), ids=all_ids, confidence=confidence)
    if afresh:
        summary["self_check"] = None if (score := self_check(found)) is None else round(score, 4)
    ends = [end + len(held & new) for end in found.draft.likely]
    if num_new is None:
        ends.append(sum(state.classes[number].is_new for number in state.present))
    summary["num_new_range"] = [min(ends), max(ends)]
    # Classes that went on from before are not the fit's own, and do not count towards a count that was asked for.
    summary["warnings"] = list(warnings_about(found, features, summary["self_check"], None if new else num_new))
    return replace(result, state=state, summary=summary | _about_classes(state, found)), found


def _about_classes(state: State, found: Fit) -> dict[str, dict[str, str | float]]:
    classes, prototypes = [state.classes[number] for number in found.classes], found.classifier.prototypes
    known = [place for place, item in enumerate(classes) if not item.is_new]
    nearest = (prototypes @ prototypes[known].T).argmax(1) if known else []
    usual = found.classifier.usual_similarity.round(4).tolist()
    return {
        "nearest_known": {
            item.title: classes[known[n]].title for item, n in zip(classes, nearest, strict=False) if item.is_new
        },
        "usual_similarity": {item.title: similarity for item, similarity in zip(classes, usual, strict=True)},
    }
