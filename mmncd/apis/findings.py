"""The long part of `discover`: embed the images, find the classes, and write down what was found."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from mmncd.devices import announce, current_device
from mmncd.discovery.fit import Discovery, fit
from mmncd.discovery.options import check_request
from mmncd.embedding.batches import embed_files
from mmncd.embedding.cache import open_cache
from mmncd.embedding.encoder import Encoder
from mmncd.embedding.inputs import Inputs
from mmncd.files.safe import write_text
from mmncd.files.saved import write_saved
from mmncd.files.tables import write_table
from mmncd.models.stored import describe_model
from mmncd.results import folder as result
from mmncd.review.report import Pile, render_report

logger = logging.getLogger(__name__)


def write_findings(
    folder: Path, out: Path, inputs: Inputs, backbone: str, method: str, num_new: int | None, all_new: bool
) -> None:
    """Write all the files of a result into `folder`, from where they will move to `out`."""
    announce(current_device(), "fp32")
    logger.info("Loading the backbone %s.", backbone)
    encoder = Encoder(backbone).to(current_device())
    with open_cache(encoder.fingerprint()) as cache:
        # The known images go first, so that a class of damaged files is found before the pile's turn.
        keys, unreadable = embed_files(inputs.known_files(), encoder, cache, "known images")
        inputs = inputs.without(unreadable)
        pile_keys, unreadable = embed_files(inputs.pile_files(), encoder, cache, "the pile")
        inputs, keys = inputs.without(unreadable), keys | pile_keys
        check_request(method, num_new, all_new, len(inputs.paths))

        pile_files = inputs.pile_files()
        found = fit(
            np.stack([cache.features(keys[file]) for file in inputs.known_files()]),
            np.repeat(np.arange(len(inputs.classes)), [len(files) for files in inputs.classes.values()]),
            np.stack([cache.features(keys[file]) for file in pile_files]),
            num_new=num_new,
            all_new=all_new,
            method=method,
        )
        names = result.class_labels(inputs.classes, found.num_new)
        labels = [names[number] for number in found.classes]
        settings = dict(num_new_estimated=num_new is None, all_new=all_new, method=method, backbone=backbone)
        summary = _summarise(found, inputs, names) | settings

        logger.info("Drawing the report.")
        report = render_report(
            inputs.pile.resolve().name,
            summary,
            Pile(
                inputs.paths, labels, found.confidence, found.embedding, lambda i: cache.thumbnail(keys[pile_files[i]])
            ),
            lambda name: cache.thumbnail(keys[inputs.classes[name][0]]),
            inputs.skipped,
        )

    rows = map(result.table_row, inputs.paths, labels, found.classes >= len(inputs.classes), found.confidence)
    write_table(folder / result.ASSIGNMENTS, result.COLUMNS, rows)
    write_table(folder / result.SKIPPED, result.SKIPPED_COLUMNS, inputs.skipped)
    write_text(folder / result.REPORT, report)
    model, cfg = found.to_model(encoder.backbone_cfg, encoder.preprocessor_cfg, encoder.backbone)
    write_saved(folder / result.MODEL, describe_model(model, cfg, list(inputs.classes)))
    result.write_sources(folder, out, inputs.pile, inputs.known, inputs.classes)
    result.write_summary(folder, summary)
    for message in found.warnings:
        warnings.warn(message, stacklevel=3)


def _summarise(found: Discovery, inputs: Inputs, names: list[str]) -> dict[str, Any]:
    sizes = dict(zip(names, np.bincount(found.classes, minlength=len(names)).tolist(), strict=True))
    novel = names[len(inputs.classes) :]
    return {
        "num_new": len(novel),
        "num_new_range": [int(end) for end in found.num_new_range],
        "cluster_sizes": {name: sizes[name] for name in novel},
        "nearest_known": {name: names[known] for name, known in zip(novel, found.nearest_known, strict=True)},
        "known_sizes": {name: sizes[name] for name in inputs.classes},
        "self_check": None if found.self_check is None else round(float(found.self_check), 4),
        "warnings": list(found.warnings),
        "num_images": len(inputs.paths),
        "num_skipped": len(inputs.skipped),
    }
