"""The base of every method."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, cast

import torch
from mmengine.model import BaseModel
from torch import Tensor, nn

from mmncd.errors import UserError
from mmncd.models.backbones import Embedder, build_backbone, build_neck, extract_features, measure_width
from mmncd.models.backbones.blocks import blocks_of, depths_of
from mmncd.models.backbones.freezing import freeze_before_last_stage
from mmncd.models.backbones.hub import load_pretrained_backbone
from mmncd.models.backbones.layout import guard_fragile_convolutions, memory_format, set_layout
from mmncd.models.losses import PlugInLoss
from mmncd.ops.precision import autocast, widen
from mmncd.pretrained.weights import Weights, load_all, read_weights, with_prefix
from mmncd.registry import MODELS
from mmncd.structures import UNLABELLED, Batch, Prediction, Scores

_NO_EPOCHS = (
    "Nothing tells the model when an epoch starts, on which its ramps and its choice of head depend. "
    "Add dict(type='mmncd.EpochHook') to custom_hooks."
)


class NCDModel(BaseModel):
    """A backbone that gives features of `self.width`. A method adds `self.head`, `loss` and `predict`.

    Never override `train_step`: under torchrun, MMEngine's wrapper goes round it.

    Args:
        backbone: The config of any MMPreTrain backbone, or of a `HubBackbone`.
        num_known: The number of known classes. `mmncd train` fills this in, and the next two.
        num_novel: The number of clusters.
        data_preprocessor: The config of the module that makes the views.
        losses: Plug-in terms by name, each a module from (logits, labels) to a scalar. None leaves one out.
        last_stage_only: Whether to freeze the backbone up to its last stage.
        start_from: The weights of the stage before.
        neck: The config of an MMPreTrain neck, or a list of them, which takes the backbone's output.

    Attributes:
        width: The number of features that `encode` gives.
        epoch: The current epoch, from 0. It is a tensor, as is `progress`, which runs from 0 to 1.
        static: The method has fixed shapes and never reads a tensor on the host, so its step can be one CUDA graph.
        takes_plug_ins: It adds the terms under `losses`, which need a known and a novel head.
        assumes_disjoint: It takes every unlabelled image to be of a novel class, so generalised data is refused.
        refreshes_augmented: `refresh` sees a training view of each image, and not the plain one.
        concludes: `conclude` must run before it can predict.
        trains: It has a `loss`.
        averaged_buffers: The names of the buffers that processes average, as they do BatchNorm's statistics.

    Examples:
        >>> @MODELS.register_module()
        ... class Mine(NCDModel):
        ...     def loss(self, batch): ...
        ...     def predict(self, features): ...
    """

    static = True
    takes_plug_ins = True
    assumes_disjoint = True
    refreshes_augmented = False
    concludes = False
    trains = True
    averaged_buffers: tuple[str, ...] = ()
    epoch: Tensor
    progress: Tensor
    has_concluded: Tensor

    def __init__(
        self,
        backbone: Mapping[str, Any],
        num_known: int,
        num_novel: int,
        data_preprocessor: dict[str, Any],
        losses: Mapping[str, dict[str, Any] | None] | None = None,
        last_stage_only: bool = False,
        start_from: str | None = None,
        neck: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        super().__init__(MODELS.build({"type": "NCDDataPreprocessor", **data_preprocessor}))
        if not hasattr(self.data_preprocessor, "input_shapes"):
            raise UserError("This data_preprocessor would not hide the novel labels. Use mmncd.NCDDataPreprocessor.")
        self.data_preprocessor.num_known = num_known
        self.num_known, self.num_novel, self.start_from = num_known, num_novel, start_from
        backbone = dict(backbone)
        pretrained = isinstance(backbone.get("init_cfg"), dict) and backbone["init_cfg"]["type"] == "Pretrained"
        self.pretrained = backbone.pop("init_cfg") if pretrained else None
        self.backbone = build_backbone(backbone)
        self.with_neck = bool(neck)
        if neck:
            self.neck = build_neck(neck)
        if isinstance(self.backbone, Embedder):
            self.data_preprocessor.normalise_as(self.backbone.mean, self.backbone.std)
        self.input_shape = next(iter(self.data_preprocessor.input_shapes.values()))  # of the plain view
        self.width = measure_width(
            self.backbone, self.data_preprocessor.input_shapes, self.backbone_and_neck().get("neck")
        )
        if last_stage_only and getattr(self.backbone, "tune_blocks", None) is None:
            freeze_before_last_stage(self.backbone, self.input_shape)
        guard_fragile_convolutions(self.backbone)
        self.use_channels_last(True)
        self.losses = nn.ModuleDict({name: MODELS.build(cfg) for name, cfg in (losses or {}).items() if cfg})
        if self.losses and not self.takes_plug_ins:
            raise UserError(f"{type(self).__name__} does not train a known and a novel head. Remove model.losses.")
        self.follows_epochs = False
        self.register_buffer("epoch", torch.zeros(()), persistent=False)
        self.register_buffer("progress", torch.zeros(()), persistent=False)
        self.register_buffer("has_concluded", torch.zeros((), dtype=torch.uint8), persistent=self.concludes)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        """The terms of the objective on `batch`, named `loss_*`. Entries without "loss" in the name are only logged."""
        raise NotImplementedError

    def predict(self, features: Tensor) -> Prediction:
        """Logits for the `features` [1, batch, width] of one plain view."""
        raise NotImplementedError

    def novelty(self, logits: Tensor) -> Tensor:
        """How unlike every class each image is, given its `logits` [batch, class] from `predict`."""
        return 1 - logits.softmax(-1).amax(-1)

    def forward(self, inputs: Batch, data_samples: None = None, mode: str = "tensor") -> Any:
        if mode == "loss":
            if not self.follows_epochs:
                raise UserError(_NO_EPOCHS)
            return self.loss(inputs)
        features = self.encode(inputs.views)
        return [self.predict(features)] if mode == "predict" else features

    def encode(self, views: list[Tensor]) -> Tensor:
        """Features [view, batch, width]. The `views` of one size pass through the backbone together."""
        parts = self.backbone_and_neck()
        return torch.cat([self.encode_by(parts, group.flatten(0, 1)).unflatten(0, group.shape[:2]) for group in views])

    def backbone_and_neck(self) -> dict[str, nn.Module]:
        """The backbone, and the neck if there is one, by name."""
        return {"backbone": self.backbone} | ({"neck": self.neck} if self.with_neck else {})

    def encode_by(self, parts: Any, images: Tensor) -> Tensor:
        """Features [image, width] from `backbone_and_neck`, or from a copy of them such as a teacher."""
        with autocast(images):
            neck = parts["neck"] if self.with_neck else None
            return widen(extract_features(parts["backbone"], self.laid_out(images), neck))

    def use_channels_last(self, channels_last: bool) -> None:
        self.channels_last = channels_last
        set_layout(self.backbone, channels_last)

    def laid_out(self, images: Tensor) -> Tensor:
        """In the memory layout of the backbone's weights."""
        return images.contiguous(memory_format=memory_format(self.channels_last))

    def to(self, *args: Any, **kwargs: Any) -> nn.Module:
        super().to(*args, **kwargs)
        if self.epoch.device.type not in ("cpu", "cuda"):  # on MPS, BatchNorm's gradients are wrong (pytorch#175189)
            self.use_channels_last(False)
        return self

    def plug_in_losses(self, logits: Scores, labels: Tensor) -> dict[str, Tensor]:
        """The terms under `model.losses`, for these `logits` and `labels`.

        They take an unlabelled image to be novel. So in generalised data, one that looks known counts as labelled.
        """
        if self.losses and not self.assumes_disjoint:
            likeliest = logits.joint().detach().softmax(-1).mean((0, 1)).argmax(-1)
            labels = torch.where((labels == UNLABELLED) & (likeliest < self.num_known), likeliest, labels)
        return {f"loss_{name}": term(logits, labels) for name, term in self.losses.items()}

    def start_epoch(self, epoch: int, max_epochs: int) -> None:
        """Set `epoch` and `progress` (0 to 1) for ramps. They are tensors, so that a CUDA graph sees them change."""
        self.follows_epochs = True
        self.has_concluded.zero_()
        self.epoch.fill_(epoch)
        self.progress.fill_(epoch / max_epochs)
        for term in self.losses.values():
            if isinstance(term, PlugInLoss):
                term.progress.copy_(self.progress)

    @property
    def stale(self) -> bool:
        """Whether `refresh` is due before the epoch that has just been started."""
        return False

    def refresh(self, features: Tensor, labels: Tensor) -> None:
        """Work on the `features` [image id, width] and `labels` of all training images at once, without gradient."""
        raise NotImplementedError

    @property
    def is_ready(self) -> bool:
        """Whether it can predict as it stands."""
        return not self.concludes or bool(self.has_concluded)

    def conclude(self, features: Tensor, labels: Tensor) -> None:
        """Fit what `predict` needs, such as k-means centres, on the `features` and `labels` of all training images.

        It runs before the model is scored or saved for good. Training must not depend on it.
        """
        raise NotImplementedError

    def get_layer_depth(self, name: str) -> tuple[int, int]:
        """For MMPreTrain's layer-wise rate decay: the depth of the weight `name`, and the number of depths."""
        with suppress(AttributeError, NotImplementedError):  # few backbones have a rule of their own
            return cast(Any, self.backbone).get_layer_depth(name, "backbone.")
        last = len(blocks_of(self.backbone)) + 1
        if last == 1:
            raise UserError(
                f"The layers of {type(self.backbone).__name__} cannot be told apart, so their rates cannot decay. "
                "Give them rates under optim_wrapper.paramwise_cfg.custom_keys instead."
            )
        return self._depths.get(name, last), last + 1

    @cached_property
    def _depths(self) -> dict[str, int]:
        depths = depths_of(self.backbone, self.input_shape)
        return {name: depths[weight] for name, weight in self.backbone.named_parameters("backbone")}

    def init_weights(self) -> None:
        super().init_weights()
        self.load_starting_weights()

    def load_starting_weights(self) -> None:
        if self.start_from:
            self.inherit(read_weights(self.start_from))
        elif self.pretrained:
            load_pretrained_backbone(self.backbone, self.pretrained)

    def inherit(self, weights: Weights) -> None:
        """Take over the backbone of the stage before, and its neck and known head if both stages have them."""
        load_all(self.backbone, with_prefix("backbone.", weights), "backbone")
        if self.with_neck and (stored_neck := with_prefix("neck.", weights)):
            load_all(self.neck, stored_neck, "neck")
        stored_head = with_prefix("head.known.", weights)
        if stored_head and any(name.startswith("head.known.") for name in self.state_dict()):
            load_all(self.head.known, stored_head, "known head")
