"""DualRank (Zhao and Han, NeurIPS 2021)."""

from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmncd.errors import UserError
from mmncd.methods.rs import RS
from mmncd.models import LinearHeads
from mmncd.models.backbones import last_output
from mmncd.models.backbones.blocks import blocks_of
from mmncd.models.queue import Queue, random_directions
from mmncd.ops.masks import masked_mean
from mmncd.ops.precision import autocast, widen
from mmncd.ops.skld import skld_between_views
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED, Batch

# The authors' values. A place shows a part by softmax(−SHARPNESS·distance / scale); the scale is a running mean.
_SHARPNESS, _SCALE_RATE = 15, 0.01


@MODELS.register_module()
class DualRank(RS):
    """RS in two copies of the last stage, which teach each other. The global one ranks features; the local, parts.

    Args:
        num_parts: The size of the dictionary of parts.
        queue_size, temperature: Of the similarities that the two branches must agree on.
    """

    scale: Tensor

    def __init__(self, num_parts: int = 2048, queue_size: int = 2048, temperature: float = 0.07, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.temperature = temperature
        if self.with_neck:
            raise UserError("DualRank ranks the parts of the backbone's own feature map. Remove model.neck.")
        *_, stage = None, *blocks_of(self.backbone)
        if stage is None or not self._gives_maps(stage):
            raise UserError(
                f"DualRank needs a last stage that gives a feature map, and {type(self.backbone).__name__} has none. "
                "Choose a convolutional backbone that does not pool its output, such as mmpretrain.ResNet."
            )
        self.local_stage, self.local_head = deepcopy(stage), LinearHeads(self.width, self.num_known, self.num_novel)
        stage.register_forward_hook(self._add_local_branch)
        self.parts = Queue(keys=torch.randn(num_parts, self.width).relu())
        self.memory = Queue(keys=random_directions(queue_size, 2, self.width))  # both branches of the same images
        self.register_buffer("scale", torch.tensor(0.5))  # the running mean distance to the nearest part

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        images, labels = batch.views[0], batch.labels
        with autocast(images):
            maps = last_output(self.backbone, self.laid_out(images.flatten(0, 1)))
        maps = widen(maps).unflatten(0, (2, *images.shape[:2]))  # [branch, view, batch, width, row, column]
        features = maps.mean((-2, -1))
        logits = self.head(features[0])
        terms = self.shared_terms(logits, self.same_class(features[0, 0].detach()), labels)
        local = self.shared_terms(self.local_head(features[1]), self.same_class(self.describe(maps[1, 0])), labels)
        terms |= {f"{name}_local": value for name, value in local.items()}
        terms["loss_mutual"] = self.mutual_distillation(features, labels == UNLABELLED)
        return terms | self.plug_in_losses(logits, labels)

    @torch.no_grad()
    def describe(self, maps: Tensor) -> Tensor:
        """How much of each part an image shows: [batch, part]. Then one place in each image becomes a part."""
        inner = maps[..., 1:-1, 1:-1] if min(maps.shape[-2:]) >= 3 else maps
        places, parts = inner.flatten(2).mT, self.parts.read("keys")
        distances = places.square().sum(-1, keepdim=True) - 2 * places @ parts.T + parts.square().sum(-1)
        self.scale.lerp_(distances.amin(-1).mean(), _SCALE_RATE)
        rows = torch.arange(len(places), device=maps.device)
        self.parts.push(rows >= 0, keys=places[rows, torch.randint_like(rows, places.shape[1])])
        return (-_SHARPNESS * distances / self.scale).softmax(-1).mean(1)

    def mutual_distillation(self, features: Tensor, unlabelled: Tensor) -> Tensor:
        """The sKLD between the branches' similarities of an image to its second view and to those in the queue."""
        query, second = F.normalize(features, dim=-1).unbind(1)  # [branch, batch, width]
        to_queue = query @ self.memory.read("keys").permute(1, 2, 0)
        logits = torch.cat([(query * second).sum(-1, keepdim=True), to_queue], -1) / self.temperature
        self.memory.push(unlabelled, keys=second.transpose(0, 1))
        return masked_mean(skld_between_views(logits), unlabelled)

    def init_weights(self) -> None:
        super().init_weights()
        self.local_stage.load_state_dict(blocks_of(self.backbone)[-1].state_dict())
        self.local_head.known.load_state_dict(self.head.known.state_dict())

    def _add_local_branch(self, stage: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        """In training, the backbone's output holds the global branch's maps and then the local branch's."""
        return torch.cat([output, self.local_stage(*inputs)]) if stage.training else output

    @torch.no_grad()
    def _gives_maps(self, stage: nn.Module) -> bool:
        seen = []
        with stage.register_forward_hook(lambda _, inputs, output: seen.extend([*inputs, output])):
            self.backbone.eval()
            seen.append(last_output(self.backbone, torch.zeros(1, *self.input_shape)))
            self.backbone.train()
        return [getattr(value, "ndim", None) for value in seen] == [4, 4, 4]
