"""What passes between data, models and metrics. Classes are known or novel; images, labelled or unlabelled."""

from typing import NamedTuple

import torch
from torch import Tensor

UNLABELLED = -1
EVALUATED_SPLITS = ("unlabelled_train", "novel_test", "known_test")
SPLITS = (*EVALUATED_SPLITS, "labelled_train")
SIZES = ("many", "medium", "few")  # the thirds of uneven classes


class Batch(NamedTuple):
    """A model's input. It has no field for the true class of an unlabelled image.

    Attributes:
        views: One tensor [view, batch, channel, height, width] for each crop size, the large views first.
        labels: [batch]: a known class, or `UNLABELLED`, which is -1.
        ids: [batch]: each image's position in its data set.
    """

    views: list[Tensor]
    labels: Tensor
    ids: Tensor


class Scores(NamedTuple):
    """The outputs of the known head and of the novel heads.

    Attributes:
        known: [view, batch, known class].
        novel: [head, view, batch, cluster].
    """

    known: Tensor
    novel: Tensor

    def joint(self) -> Tensor:
        """The known outputs followed by each head's novel ones: [head, view, batch, class]."""
        return torch.cat([self.known.expand(len(self.novel), -1, -1, -1), self.novel], dim=-1)

    def divided(self, temperature: float) -> "Scores":
        """Cosines as logits: both divided by `temperature`."""
        return Scores(self.known / temperature, self.novel / temperature)


class Prediction(NamedTuple):
    """Logits for one batch of images. What a method cannot tell is None.

    Attributes:
        known: [batch, known class].
        novel: [head, batch, cluster].
        joint: [head, batch, known class + cluster], if the method can tell known from novel.
        head: The head to trust.
    """

    known: Tensor | None
    novel: Tensor | None
    joint: Tensor | None
    head: int = 0

    @classmethod
    def from_joint(cls, logits: Tensor, num_known: int) -> "Prediction":
        """Of a method with one classifier, whose `logits` [batch, class] start with the `num_known` known classes."""
        return cls(logits[:, :num_known], logits[None, :, num_known:], logits[None])

    def best(self) -> Tensor | None:
        """[batch, class]: the trusted head's logits, over as many of the classes as the method tells apart."""
        by_head = self.novel if self.joint is None else self.joint
        return self.known if by_head is None else by_head[self.head]
