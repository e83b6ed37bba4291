"""What `discover` found, in the users' terms: files, labels and a summary."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mmncd.discovery.arrays import UNLABELLED
from mmncd.discovery.estimator import ClassDiscoverer
from mmncd.embedding.embedded import Embedded
from mmncd.embedding.inputs import Inputs
from mmncd.files.safe import write_whole
from mmncd.files.tables import write_table
from mmncd.results import folder as layout
from mmncd.results.advice import warnings_about


@dataclass(frozen=True)
class Result:
    inputs: Inputs
    keys: list[bytes]  # the known images' and then the pile's
    labels: list[str]  # [pile image]
    confidence: np.ndarray  # [pile image]
    summary: dict[str, Any]

    @classmethod
    def from_fit(cls, data: Embedded, found: ClassDiscoverer, self_check: float | None, **settings: Any) -> "Result":
        inputs, pile, num_known = data.inputs, data.labels == UNLABELLED, len(data.inputs.classes)
        names = layout.class_labels(inputs.classes, found.num_new_)
        sizes = dict(zip(names, np.bincount(found.labels_[pile], minlength=len(names)).tolist(), strict=True))
        prototypes, usual = found.classifier_.prototypes, found.classifier_.usual_similarity
        nearest = (prototypes[num_known:] @ prototypes[:num_known].T).argmax(1) if num_known else []
        summary = {
            "num_new": found.num_new_,
            "num_new_range": list(found.num_new_range_),
            "cluster_sizes": {name: sizes[name] for name in names[num_known:]},
            "nearest_known": {name: names[known] for name, known in zip(names[num_known:], nearest, strict=False)},
            "known_sizes": {name: sizes[name] for name in inputs.classes},
            "class_ids": dict(zip(names, found.classes_.tolist(), strict=True)),
            "usual_similarity": dict(zip(names, usual.round(4).tolist(), strict=True)),
            "self_check": None if self_check is None else round(self_check, 4),
            "warnings": list(warnings_about(found, data.features, data.labels, self_check)),
            "num_images": len(inputs.paths),
            "num_skipped": len(inputs.skipped),
            "num_new_estimated": found.num_new is None,
            "all_new": found.all_new,
        }
        labels = [names[number] for number in found.labels_[pile]]
        return cls(inputs, data.keys, labels, found.confidence_[pile], summary | settings)

    def save(self, folder: Path, out: Path) -> None:
        """Write all but the model and the report into `folder`, from where it will move to `out`."""
        inputs, is_new = self.inputs, (label in self.summary["cluster_sizes"] for label in self.labels)
        rows = map(layout.table_row, inputs.paths, self.labels, is_new, self.confidence)
        write_table(folder / layout.ASSIGNMENTS, layout.COLUMNS, rows)
        write_table(folder / layout.SKIPPED, layout.SKIPPED_COLUMNS, inputs.skipped)
        with write_whole(folder / layout.INDEX) as file:
            keys = np.frombuffer(b"".join(self.keys), np.uint8).reshape(len(self.keys), -1)
            np.savez(file, keys=keys, classes=[self.summary["class_ids"][label] for label in self.labels])
        layout.write_sources(folder, out, inputs.pile, inputs.known, inputs.classes)
        layout.write_summary(folder, self.summary)
