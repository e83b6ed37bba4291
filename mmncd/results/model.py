"""model.pth: a fitted classifier and the encoder that fed it, as one ordinary model."""

from typing import Any

import numpy as np
import torch

from mmncd.discovery.confidence import TEMPERATURE
from mmncd.discovery.fitting import Fit
from mmncd.discovery.rejecting import novelty_threshold
from mmncd.discovery.rows import Features
from mmncd.embedding.encoder import Encoder
from mmncd.results.result import Result
from mmncd.results.state import JUNK


def describe_fit(encoder: Encoder, result: Result, features: Features, found: Fit) -> dict[str, Any]:
    """What `write_saved` takes. Beyond any model's entries, it has the framing, the names and the threshold."""
    classes = [result.state.classes[number] for number in found.classes]
    order = np.argsort([item.is_new for item in classes], kind="stable")
    classifier, classes = found.classifier.select(order), [classes[place] for place in order]
    known = [item.title for item in classes if not item.is_new]
    saved, arrays = encoder.entries(), vars(classifier.space) | vars(classifier)
    fitted = {name: torch.tensor(arrays[name], dtype=torch.float32) for name in arrays.keys() - {"space"}}
    cfg = dict(
        type="PrototypeClassifier",
        **saved["model"],
        num_known=len(known),
        num_novel=len(classes) - len(known),
        num_axes=classifier.axes.shape[1],
        temperature=TEMPERATURE,
    )
    rows = found.draft.things.first_rows()
    return saved | {
        "model": cfg,
        "state_dict": dict(sorted(fitted.items())) | saved["state_dict"],
        "known_classes": known,
        "novel_classes": [],
        "labels": [item.label for item in classes],
        "names": [item.title for item in classes],
        "former_labels": [item.label for item in result.state.classes if item not in classes],
        "run": result.summary["run"],
        "threshold": novelty_threshold(features[np.flatnonzero(result.state.ids != JUNK)[rows]], found.labels[rows]),
    }
