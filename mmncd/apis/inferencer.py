"""Classify new images with a saved model."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mmncd.apis.models import open_model
from mmncd.devices import announce, choose_device, using_device
from mmncd.embedding.cache import is_writable, open_cache
from mmncd.embedding.encoder import Encoder
from mmncd.embedding.filling import fill_cache
from mmncd.embedding.frames import Described, as_frames
from mmncd.embedding.keys import item_key
from mmncd.embedding.team import describe_frames
from mmncd.errors import UserError
from mmncd.files.images import ImageLike, UnreadableImage
from mmncd.listings.items import Item
from mmncd.listings.reading import Source, list_every_image

Images = Sequence[ImageLike | Item]
Output = tuple[bytes, np.ndarray]  # the key of an image or a box, and what the network gives for it
Outputs = Iterator[tuple[int, Output | UnreadableImage]]  # each with its place among the images
Answers = Iterator[tuple[int, dict[str, Any] | UnreadableImage]]


class NCDInferencer:
    """Classifies images with a saved model, and answers like MMPreTrain's `ImageClassificationInferencer`.

    Args:
        model: A folder that `discover` wrote, or the final.pth of a training run. Neither needs a config.
        device: "cpu", "cuda", "cuda:N" or "mps"; by default the GPU, if there is one.
        names: A CSV file of `label` and `name`, as the report saves it.
        reject: Answer "unknown" for an image that fits no class. About one in ten images of seen classes gets that.

    Attributes:
        classes: The names of the model's classes, the known ones first. If it knows a kind of junk, the last is "junk".

    Examples:
        >>> inferencer = mmncd.NCDInferencer("found")
        >>> print(inferencer("photo.jpg")[0]["pred_class"])
    """

    def __init__(
        self, model: str | Path, device: str | None = None, *, names: str | Path | None = None, reject: bool = False
    ) -> None:
        self._device, self._reject = choose_device(device), reject
        with using_device(self._device):
            self._model = open_model(model, names)
            self._model.to(self._device).eval()  # some backbones cache tensors on `eval`, which must be on that device
            announce(self._device, self._model.network.precision)
        self.classes = self._model.classes
        if reject and self._model.threshold is None:
            raise UserError(
                f"{self._model.path} has no threshold to reject by. A result needs a class of two images or more; "
                "an older trained model gets one if you delete its metrics.json and repeat its `mmncd train` command."
            )

    def __call__(
        self, inputs: ImageLike | Source, batch_size: int | None = None, show_progress: bool = False
    ) -> list[dict[str, Any]]:
        """Classify an image or a list of them.

        Args:
            inputs: Paths of files or folders, PIL images, or arrays in RGB order. A table or an annotation file, as
                `discover` takes them, stands for its images or boxes.
            batch_size: By default it suits the device.
            show_progress: Draw a progress bar.

        Returns:
            One dict per image: `pred_class` (a name), `pred_label` (its index in `classes`), `pred_score`
            (0 to 1, for ranking), `pred_scores` (one per class), `is_new`, `novelty`, `runner_up` (a name) and `path`
            (None unless it is a file). A box also has `box`: x, y, width and height. An unknown image has the
            `pred_label` -1 and `is_new`. A file that is in the result itself gets the class that it has there.
        """
        if batch_size is not None and batch_size < 1:
            raise UserError(f"batch_size must be 1 or more, not {batch_size}.")
        images = list_every_image(inputs)
        answers: list[dict[str, Any]] = [{}] * len(images)
        with using_device(self._device):
            for place, answer in self._answers(images, self._computed(images, batch_size, show_progress)):
                if isinstance(answer, UnreadableImage):
                    raise answer
                answers[place] = answer
        return answers

    def _through_the_cache(self, images: Images) -> Answers:
        """For `predict`, which goes on past an unreadable image."""
        return self._answers(images, self._cached(images))

    def _answers(self, images: Images, outputs: Outputs) -> Answers:
        while batch := list(islice(outputs, 256)):
            yield from ((place, output) for place, output in batch if isinstance(output, UnreadableImage))
            if readable := {place: output for place, output in batch if isinstance(output, tuple)}:
                stacked = torch.from_numpy(np.stack([output for _, output in readable.values()])).to(self._device)
                scores, novelties = self._model.conclude(stacked)
                for place, row, novelty in zip(readable, scores.cpu().numpy(), novelties.tolist(), strict=True):
                    yield place, self._answer(images[place], readable[place][0], row, novelty)

    def _computed(self, images: Images, batch_size: int | None = None, show_progress: bool = True) -> Outputs:
        frames, places = as_frames(images)
        title = "Classifying" if show_progress else None
        outcomes = describe_frames(frames, self._model.network, title, size=batch_size)
        for outcome, frame, rows in zip(outcomes, frames, places, strict=True):
            for number, (row, box) in enumerate(zip(rows, frame.boxes, strict=True)):
                if isinstance(outcome, Described):
                    yield row, (item_key(outcome.key, box), outcome.outputs[number])
                else:
                    yield row, outcome

    def _cached(self, images: Images) -> Outputs:
        """Through the feature cache, if the model is a result's and the cache can be used."""
        network = self._model.network
        with using_device(self._device):
            if not (isinstance(network, Encoder) and is_writable(fingerprint := network.fingerprint())):
                yield from self._computed(images)
                return
            with open_cache(fingerprint) as cache:
                keys = fill_cache(images, network, cache, "images")
                yield from enumerate((key, cache.features(key)) if isinstance(key, bytes) else key for key in keys)

    def _answer(self, source: ImageLike | Item, key: bytes, scores: np.ndarray, novelty: float) -> dict[str, Any]:
        model, project, (label, *others) = self._model, self._model.project, np.argsort(-scores, kind="stable")[:2]
        name, is_new, score, is_certain = (
            self.classes[label],
            model.are_new[label],
            min(float(scores[label]), 1.0),
            False,
        )
        runner_up = self.classes[others[0]] if others else ""
        if project and (row := project.batches.row_of.get(key)) is not None:
            classes, number = project.classes, project.ids[row]
            name, is_new = classes.titles[number] or model.junk, bool(classes.are_new[number])
            score, is_certain = float(project.confidence[row]), project.labelled[row]
            runner_up = classes.titles[project.runners_up[row]] or next(
                (self.classes[other] for other in (label, *others) if self.classes[other] != name), ""
            )
        if self._reject and novelty > (model.threshold or 0) and not is_certain:
            name, is_new, score, runner_up = model.unknown, True, 0.0, name
        answer = {
            "pred_class": name,
            "pred_label": self.classes.index(name) if name in self.classes else -1,
            "pred_score": score,
            "pred_scores": scores,
            "is_new": is_new,
            "novelty": novelty,
            "runner_up": runner_up,
            "path": source.path if isinstance(source, Item) else None,
        }
        return answer | {"box": list(source.box[:4])} if isinstance(source, Item) and source.box else answer
