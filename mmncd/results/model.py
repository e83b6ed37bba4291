"""model.pth: a fitted classifier and the encoder that fed it, as one ordinary model."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch

from mmncd.discovery.classifier import Classifier
from mmncd.discovery.confidence import TEMPERATURE
from mmncd.embedding.encoder import Encoder
from mmncd.files.saved import write_saved
from mmncd.models.stored import describe_model
from mmncd.registry import MODELS


def write_model(path: Path, encoder: Encoder, classifier: Classifier, known_classes: Sequence[str]) -> None:
    cfg = dict(
        type="PrototypeClassifier",
        backbone=encoder.backbone_cfg,
        data_preprocessor=encoder.preprocessor_cfg,
        num_known=len(known_classes),
        num_novel=len(classifier.prototypes) - len(known_classes),
        num_axes=classifier.axes.shape[1],
        temperature=TEMPERATURE,
    )
    model = MODELS.build(cfg)
    arrays = dict(
        vars(classifier.space), centre=classifier.centre, axes=classifier.axes, prototypes=classifier.prototypes
    )
    fitted = {name: torch.as_tensor(array) for name, array in arrays.items()}
    model.load_state_dict(encoder.backbone.state_dict(prefix="backbone.") | fitted)
    write_saved(path, describe_model(model, cfg, known_classes) | dict(framing=asdict(encoder.framing)))
