"""Log what IIC's inter-class term does to training. It changes no result.

mmncd train ablations/cifar10_convnet --import tools/inter_class_probe.py --cfg-options model.type=ProbedUNO

Add model.losses.inter.type=SeparatingPart to train with only one of the two parts of that term's gradient.
"""

import torch
from torch import Tensor

from mmncd.methods import UNO
from mmncd.models import InterClassSKLD
from mmncd.ops.masks import masked_mean
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED, Batch, Scores


@MODELS.register_module()
class ProbedUNO(UNO):
    """Also logs three means over the unlabelled images.

    gradient_ratio: the term's gradient on their features, over that of the cross-entropy.
    top_cosine: the cosine to the nearest cluster.
    top_target: the largest entry of Sinkhorn's target.
    """

    static = False

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        features, unlabelled = self.encode(batch.views), batch.labels == UNLABELLED
        scores, over = self.head(features)
        terms = self.objective(scores, over, batch.labels, num_large=len(batch.views[0]))

        def gradient(loss: Tensor) -> Tensor:
            return torch.autograd.grad(loss, features, retain_graph=True)[0][:, unlabelled].norm()

        if "loss_inter" in terms:
            cross_entropy = terms["loss_cluster"] + terms.get("loss_over", 0)
            terms["gradient_ratio"] = gradient(terms["loss_inter"]) / gradient(cross_entropy)
        tops = {"top_cosine": scores.novel, "top_target": self.pseudo_labels(scores.novel, unlabelled)}
        return terms | {name: masked_mean(rows.detach().amax(-1), unlabelled).mean() for name, rows in tops.items()}


@MODELS.register_module()
class SeparatingPart(InterClassSKLD):
    """Its gradient moves all the novel outputs of an image together, and so favours no cluster."""

    def forward(self, logits: Scores, labels: Tensor) -> Tensor:
        level = logits.novel.mean(-1, keepdim=True)
        return super().forward(Scores(logits.known, logits.novel.detach() + level - level.detach()), labels)
