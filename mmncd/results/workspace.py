"""A result with its encoder and features at hand: what `discover`, `refit` and `review` work on."""

import hashlib
import json
import logging
import posixpath
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from mmncd.devices import announce, current_device
from mmncd.discovery.fitting import Fit
from mmncd.discovery.rows import Features
from mmncd.embedding.embedded import Embedded, embed_inputs
from mmncd.embedding.encoder import Encoder, StoredEncoder
from mmncd.embedding.inputs import Inputs
from mmncd.errors import UserError
from mmncd.files.saved import read_saved
from mmncd.listings.items import Item, Listing
from mmncd.results.folder import ASSIGNMENTS, INDEX, MODEL, SOURCES, STAGING, SUMMARY, is_finished, read_json
from mmncd.results.index import read_index
from mmncd.results.learning import learn, state_for
from mmncd.results.request import Request
from mmncd.results.result import Result
from mmncd.results.sources import seen_from
from mmncd.results.state import JUNK, State

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workspace:
    result: Result
    encoder: Encoder
    features: Features  # [row of the state]

    @classmethod
    def discover(cls, inputs: Inputs, request: Request, earlier: State | None) -> tuple["Workspace", Fit]:
        """Embed and fit. The answers and names of an `earlier` result still hold."""
        logger.info("Loading the backbone %s.", request.backbone)
        encoder = Encoder(request.backbone, request.size).to(current_device())
        announce(current_device(), encoder.precision)
        data = embed_inputs(inputs, encoder)
        request.check(data.inputs)
        logger.info("Finding classes.")
        summary = dict(num_new_estimated=request.num_new is None, all_new=request.all_new, method=request.method)
        summary |= dict(backbone=request.backbone, size=encoder.framing.canvas, fingerprint=data.fingerprint)
        state = replace(state_for(data, earlier), keeps_count=request.num_new is not None)
        result, found = learn(Result(data.inputs, state, summary, []), data.features, request.num_new, afresh=True)
        return cls(_with_run(result), encoder, data.features), found

    @classmethod
    def open(cls, folder: Path, result: Result) -> "Workspace":
        """With the backbone in the result's own model. Only images that the cache lacks are read."""
        if missing := {"all_new", "method", "backbone", "self_check", "num_new_range"} - result.summary.keys():
            raise UserError(
                f"{folder / SUMMARY} lacks {min(missing)}. Restore it, or run `mmncd discover --overwrite`."
            )
        encoder = StoredEncoder(read_saved(folder / MODEL), folder / MODEL).to(current_device())
        try:
            data = embed_inputs(result.inputs, encoder, result.state.keys if result.has_keys else ())
        except UserError as error:
            raise UserError(f"{error} If the images have moved, correct their folder in {folder / SOURCES}.") from error
        if not result.has_keys:
            result = _from_format_1(folder, result, data)
        return cls(result, encoder, data.features)._holding(data)

    def with_batch(self, pile: Listing) -> "Workspace":
        """Add the items of a further pile. They have no class until the next fit."""
        inputs = self.result.inputs
        folder_of = cache(lambda root, folder: seen_from(inputs.pile, root / folder))

        def from_pile(path: str, root: Path = pile.root) -> str:
            folder, name = posixpath.split(path)
            return posixpath.normpath(f"{folder_of(root, folder)}/{name}")

        had = {Item(from_pile(path, inputs.pile), box) for path, box in inputs.unlabelled}
        fresh = dict.fromkeys(item for path, box in pile.items if (item := Item(from_pile(path), box)) not in had)
        skipped = dict(inputs.skipped) | {from_pile(path): reason for path, reason in pile.skipped}
        for item in fresh:
            skipped.pop(item.path, None)
        inputs = replace(inputs, unlabelled=[*inputs.unlabelled, *fresh], skipped=tuple(skipped.items()))
        added = self._holding(embed_inputs(inputs, self.encoder, self.result.state.keys))
        # A later batch may hold known classes, and any number of newer ones.
        state = replace(added.result.state, keeps_count=False)
        summary = added.result.summary | dict(all_new=False, num_new_estimated=True)
        return replace(added, result=replace(added.result, state=state, summary=summary))

    def _holding(self, data: Embedded) -> "Workspace":
        result = self.result
        written = dict(zip(result.inputs.unlabelled, result.written, strict=True))
        summary = result.summary | dict(fingerprint=data.fingerprint, size=self.encoder.framing.canvas)
        labels = [written.get(item, "") for item in data.inputs.unlabelled]
        return Workspace(
            Result(data.inputs, state_for(data, result.state), summary, labels), self.encoder, data.features
        )


def reviewed_state(folder: Path) -> State | None:
    """What a person has done to the result in `folder`, if anything. The index has it even if other files are gone."""
    has_index, has_table = (folder / INDEX).exists(), (folder / ASSIGNMENTS).exists() and read_json(folder / SOURCES)
    # Without a summary, a run may have been killed while it moved its files in, and the table may be the next one's.
    if has_index and has_table and (is_finished(folder) or not (folder / STAGING).exists()):
        result = Result.load(folder, None if is_finished(folder) else {"fingerprint": None})
        result.save_state(folder)  # with the edits to the table, which is about to be replaced
        state: State | None = result.state
    elif has_index:
        state = read_index(folder / INDEX)[0]
    else:
        state = (
            _edited_format_1(folder) if has_table and read_json(folder / SUMMARY).get("format_version") == 1 else None
        )
    return state if state and state.is_reviewed else None


def _edited_format_1(folder: Path) -> State | None:
    """Finding its edits takes all its features, so that waits for a sign of any."""
    result = Result.load(folder)
    if any(result.summary.get(key) != result.counts()[key] for key in ("cluster_sizes", "known_sizes")):
        return Workspace.open(folder, result).result.state
    if (folder / ASSIGNMENTS).stat().st_mtime > (folder / SUMMARY).stat().st_mtime:
        with suppress(UserError):  # a mere copy can be newer too, and its images may be gone
            return Workspace.open(folder, result).result.state
    return None


def _with_run(result: Result) -> Result:
    """Name the run by its outcome. A names file fits exactly the runs that have this name."""
    digest = hashlib.sha256(
        json.dumps([list(map(str, result.inputs.unlabelled)), result.state.titles()]).encode()
    ).hexdigest()
    return replace(result, summary=result.summary | {"run": f"run-{digest[:12]}"})


@torch.no_grad()
def _from_format_1(folder: Path, result: Result, data: Embedded) -> Result:
    """Format 1 has no record of what it wrote, so an edit is a label that its own model would not have given."""
    from mmncd.models.stored import load_model

    model, old = cast(Any, load_model(folder / MODEL)[0]), result.state
    points = (torch.from_numpy(data.features[:]) - model.backbone.centre) @ model.backbone.matrix
    logits = model.predict(points[None]).joint[0].numpy()
    best = logits[:, model.num_known if result.summary["all_new"] else 0 :].max(1)
    before = dict(zip(result.inputs.items(), old.ids.tolist(), strict=True))
    ids, num_known = np.array([before[file] for file in data.inputs.items()]), len(data.inputs.known_items())
    is_ours = (ids != JUNK) & (ids < logits.shape[1])
    own = logits[np.arange(len(ids)), np.where(is_ours, ids, 0)]
    edited = np.flatnonzero((~is_ours | (np.abs(own - best) > 0.05)) & (np.arange(len(ids)) >= num_known))
    confidence = 1 / np.exp(logits - own[:, None]).sum(1)
    state = State(
        old.classes, data.keys, num_known, ids, confidence, keeps_count=not result.summary.get("num_new_estimated")
    )
    return _with_run(replace(result, state=state.answer(zip(edited, ids[edited], strict=True))))
