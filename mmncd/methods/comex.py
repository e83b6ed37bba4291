"""ComEx (Yang et al., CVPR 2022)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmncd.methods.uno import UNO
from mmncd.models import CosineLayer
from mmncd.models.heads import ClusterHeads
from mmncd.models.queue import Queue
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED, Batch, Prediction, Scores


@MODELS.register_module()
class ComEx(UNO):
    """UNO's heads are experts on a set of classes. Two more, on labelled or unlabelled images, predict all classes.

    Args:
        batch_experts: False leaves those two out, and keeps only the smoothing of targets over neighbours.
        sharpening: T_s, the temperature of the smoothed targets.
    """

    def __init__(
        self, batch_experts: bool = True, queue_size: int = 500, sharpening: float = 0.5, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.sharpening = sharpening
        self.labelled_expert = CosineLayer(self.num_known + self.num_novel, self.width) if batch_experts else None
        self.unlabelled_experts: Any = nn.ModuleDict()  # ClusterHeads, by family
        self.queues: Any = nn.ModuleDict()
        for name, heads in self._families().items():
            count, clusters, width = heads.prototypes.weight.shape
            if batch_experts:
                outputs = self.num_known + clusters
                self.unlabelled_experts[name] = ClusterHeads(count, self.width, outputs, self.head.projector)
            rows = (queue_size, count, 2)  # one queue for each head and each of the two large views
            self.queues[name] = Queue(keys=torch.zeros(*rows, width), targets=torch.zeros(*rows, clusters))

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        features, labels, first_novel = self.encode(batch.views), batch.labels, self.num_known
        unlabelled, families = labels == UNLABELLED, self._families()
        known, terms, impossible = self.head.known(features), {}, []
        if self.labelled_expert:
            a = self.labelled_expert(features).expand(self.head.num_heads, -1, -1, -1)
            impossible.append(a[..., first_novel:] * ~unlabelled[:, None])
        for name, heads in families.items():
            keys, novel = heads.embed(features)
            scores, guess = Scores(known, novel), self.pseudo_labels(novel[:, :2], unlabelled)
            if self.labelled_expert:
                more_keys, b = self.unlabelled_experts[name].embed(features)
                keys = F.normalize(keys, dim=-1) + F.normalize(more_keys, dim=-1)
                guess = (guess + self.pseudo_labels(b[:, :2, :, first_novel:], unlabelled)) / 2
            targets = self.joint_targets(self.smooth(guess, keys[:, :2], unlabelled, self.queues[name]), labels)
            per_head = self.swapped_loss(scores.joint(), targets)
            terms[f"loss_{name}"] = per_head.mean() / len(families)
            if self.labelled_expert:
                by_batch = torch.where(unlabelled[:, None], b, F.pad(a, (0, b.shape[-1] - a.shape[-1])))
                terms[f"loss_batch_{name}"] = self.swapped_loss(by_batch, targets).mean() / len(families)
                impossible.append(b[..., :first_novel] * unlabelled[:, None])
            if name == "cluster":
                self.head_losses += per_head.detach()
                terms |= self.plug_in_losses(scores.divided(self.temperature), labels)
        if impossible:  # a batch expert's cosines to the classes that its images cannot have
            terms["loss_stray"] = torch.stack([torch.linalg.vector_norm(cosines) for cosines in impossible]).mean()
        return terms

    def smooth(self, guess: Tensor, keys: Tensor, unlabelled: Tensor, queue: Queue) -> Tensor:
        """Once the queue is full, average each guess with those of similar images, and sharpen it.

        As in the authors' code, an image is its own nearest neighbour, and gradient flows through `keys`.
        """
        keys = F.normalize(keys, dim=-1)
        queue.push(unlabelled, keys=keys.movedim(2, 0), targets=guess.movedim(2, 0))
        stored_keys, stored = queue.read("keys").movedim(0, 2), queue.read("targets").movedim(0, 2)
        nearby = (keys @ stored_keys.mT / 0.1).softmax(-1) @ stored
        sharpened = F.normalize(((guess + nearby) / 2) ** (1 / self.sharpening), p=1, dim=-1)
        return torch.where(stored[:, :, 0].any(), sharpened, guess) * unlabelled[:, None]

    def predict(self, features: Tensor) -> Prediction:
        alone = super().predict(features)
        if not self.labelled_expert:
            return alone
        a = self.labelled_expert(features[0]) / self.temperature
        b = self.unlabelled_experts["cluster"](features)[:, 0] / self.temperature
        known, novel = a[:, : self.num_known], b[..., self.num_known :]
        return Prediction(known + alone.known, novel + alone.novel, a + b + alone.joint, alone.head)

    def _families(self) -> dict[str, ClusterHeads]:
        return {"cluster": self.head.novel} | ({"over": self.head.over} if self.head.over else {})
