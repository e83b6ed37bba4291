"""model.pth: a fitted classifier and the encoder that fed it, as one ordinary model."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from mmncd.discovery.confidence import TEMPERATURE
from mmncd.discovery.fitting import Fit
from mmncd.discovery.rejecting import novelty_threshold
from mmncd.embedding.encoder import Encoder
from mmncd.models.stored import describe_model
from mmncd.registry import MODELS
from mmncd.results.result import Result
from mmncd.results.state import JUNK


def describe_fit(encoder: Encoder, result: Result, features: np.ndarray, found: Fit) -> dict[str, Any]:
    """What `write_saved` takes. Beyond any model's entries, it has the framing, the names and the threshold."""
    classes = [result.state.classes[number] for number in found.classes]
    order = np.argsort([item.is_new for item in classes], kind="stable")
    classifier, classes = found.classifier.select(order), [classes[place] for place in order]
    known = [item.title for item in classes if not item.is_new]
    cfg = dict(
        type="PrototypeClassifier",
        backbone=encoder.backbone_cfg,
        data_preprocessor=encoder.preprocessor_cfg,
        num_known=len(known),
        num_novel=len(classes) - len(known),
        num_axes=classifier.axes.shape[1],
        temperature=TEMPERATURE,
    )
    model = MODELS.build(cfg)
    arrays = vars(classifier.space) | vars(classifier)
    fitted = {name: torch.as_tensor(array) for name, array in arrays.items() if name != "space"}
    model.load_state_dict(encoder.backbone.state_dict(prefix="backbone.") | fitted)

    rows = found.draft.things.first_rows()
    return describe_model(model, cfg, known) | {
        "framing": asdict(encoder.framing),
        "labels": [item.label for item in classes],
        "names": [item.title for item in classes],
        "former_labels": [item.label for item in result.state.classes if item not in classes],
        "run": result.summary["run"],
        "threshold": novelty_threshold(features[np.flatnonzero(result.state.ids != JUNK)[rows]], found.labels[rows]),
    }
