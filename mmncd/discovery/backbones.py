"""From `--backbone NAME` to a frozen network with all of its trained weights, and never a random one."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import errors as hub_errors
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from mmengine import Config
from torch import Tensor, nn

from mmncd.errors import UserError
from mmncd.models.backbones import build_backbone, extract_features
from mmncd.models.stored import without_sources
from mmncd.models.weights import Weights, load_all, read_weights, under
from mmncd.registry import MODELS

CHOICES = (
    "Give a DINOv2 or timm model of the Hugging Face hub, such as facebook/dinov2-small or "
    "timm/resnet50.a1_in1k, a name from mmpretrain.list_models(), or a folder of weights."
)
RECIPE_VERSION = 1  # raise it when the same file and weights would give other features; it renews the cache

# Hugging Face's names for DINOv2's weights, and MMPreTrain's.
DINOV2_NAMES = {
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.": "patch_embed.",
    "encoder.layer.": "layers.",
    "attention.output.dense.": "attn.proj.",
    "layer_scale1.lambda1": "attn.gamma1.weight",
    "layer_scale2.lambda1": "ffn.gamma2.weight",
    "mlp.fc1.": "ffn.layers.0.0.",
    "mlp.fc2.": "ffn.layers.1.",
    ".norm": ".ln",
    "layernorm.": "ln1.",
}


class Encoder(nn.Module):
    """A backbone with its preprocessing: uint8 squares [image, 3, canvas, canvas] -> features [image, width].

    The backbone sees the central `size` pixels. Both configs go into the saved model.
    """

    def __init__(
        self,
        backbone: Mapping[str, Any],
        weights: Weights,
        canvas: int,
        size: int,
        mean: Sequence[float] = (0.485, 0.456, 0.406),
        std: Sequence[float] = (0.229, 0.224, 0.225),
    ) -> None:
        super().__init__()
        self.backbone_cfg = without_sources(backbone)
        if backbone["type"].removeprefix("mmpretrain.") == "VisionTransformer":
            self.backbone_cfg = dict(type="LayerPooling", vit=self.backbone_cfg)
        self.backbone = build_backbone(self.backbone_cfg)
        load_all(getattr(self.backbone, "vit", self.backbone), weights, "backbone")
        self.canvas = canvas = max(canvas, size)
        self.preprocessor_cfg = dict(
            type="MultiView", canvas=canvas, size=size, mean=list(mean), std=list(std), centre=size / canvas
        )
        self.preprocessor = MODELS.build(self.preprocessor_cfg)
        self.eval()

    @torch.no_grad()
    def forward(self, squares: Tensor) -> Tensor:
        (view,) = self.preprocessor(dict(images=squares))["inputs"].views
        features = extract_features(self.backbone, view[0]).cpu()
        if not features.isfinite().all():
            raise UserError("The backbone gives NaN or infinite features. Choose other weights with --backbone.")
        return features

    def fingerprint(self) -> str:
        """A hash of all that decides an image's features, wherever the weights came from."""
        digest = hashlib.sha256(repr((RECIPE_VERSION, self.backbone_cfg, self.preprocessor_cfg)).encode())
        for value in self.backbone.state_dict().values():
            digest.update(value.cpu().contiguous().numpy())
        return digest.hexdigest()[:20]


def load_encoder(name: str) -> Encoder:
    """Load a folder of weights, a model of the Hugging Face hub, or one that timm or MMPreTrain lists."""
    folder = Path(name)
    if folder.is_file():
        raise UserError(f"The backbone {name} is a file. Give the folder that holds it and its config.")
    if (folder / "config.json").is_file():
        return _from_hub_files(folder / "config.json", _only_file(folder, ".safetensors", ".bin"))
    if folder.is_dir():
        config = Config.fromfile(_only_file(folder, ".py"))
        return _from_mmpretrain(config, str(_only_file(folder, ".pth", ".safetensors")))
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        config_file = _fetch(name, "config.json")
        _read_hub_config(config_file)  # refuse a model of another kind before fetching its weights
        return _from_hub_files(config_file, _fetch(name, "model.safetensors"))
    return _from_model_list(name)


def _from_model_list(name: str) -> Encoder:
    if "/" not in name and find_spec("timm"):
        import timm

        if name in timm.list_pretrained() or name in timm.list_models():
            repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
            if repository:
                return load_encoder(repository)
    from mmpretrain.apis import ModelHub

    try:
        entry = ModelHub.get(name)
    except ValueError:
        raise UserError(f"There is no backbone {name}. {CHOICES}") from None
    if not (entry.weights and entry.config):
        raise UserError(f"MMPreTrain publishes no weights for {name}. Choose a model that has some.")
    return _from_mmpretrain(entry.config, entry.weights)


def _only_file(folder: Path, *suffixes: str) -> Path:
    for suffix in suffixes:
        files = [file for file in folder.glob(f"*{suffix}") if not file.name.startswith(".")]
        if len(files) == 1:
            return files[0]
    raise UserError(
        f"{folder} is not a folder of weights. It needs config.json and model.safetensors, "
        "or one MMPreTrain config (.py) and one checkpoint (.pth)."
    )


def _fetch(repository: str, file: str) -> Path:
    # A copy on disk comes first: it needs no network, and an update on the hub cannot change a result.
    try:
        cached = try_to_load_from_cache(repository, file)
        if isinstance(cached, str):
            return Path(cached)
        get_hf_file_metadata(hf_hub_url(repository, file))  # fails at once, where a download retries for long
        return Path(hf_hub_download(repository, file))
    except (
        hub_errors.RepositoryNotFoundError,
        hub_errors.RemoteEntryNotFoundError,
        hub_errors.HFValidationError,
    ) as error:
        raise UserError(f"There is no backbone {repository}, on the hub or as a folder. {CHOICES}") from error
    except Exception as error:  # the hub's client passes on the errors of whichever HTTP library it uses
        cause = getattr(error, "strerror", None) or "the Hugging Face hub is out of reach or refuses it"
        raise UserError(
            f"Cannot download {repository}: {cause}. Check the name and the network, or put its config.json "
            "and model.safetensors in a folder and give that as --backbone."
        ) from error


def _read_hub_config(path: Path) -> dict[str, Any]:
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged. Download it again.") from error
    if config.get("model_type") != "dinov2" and "pretrained_cfg" not in config:
        raise UserError(f"A backbone of type {config.get('model_type')} is not supported. {CHOICES}")
    return config


def _from_hub_files(config_file: Path, weights_file: Path) -> Encoder:
    config = _read_hub_config(config_file)
    load = _from_timm if "pretrained_cfg" in config else _from_dinov2
    return load(config, read_weights(str(weights_file)))


def _from_dinov2(config: dict[str, Any], weights: Weights) -> Encoder:
    renamed = {}
    for name, value in (under("dinov2.", weights) or weights).items():
        for theirs, ours in DINOV2_NAMES.items():
            name = name.replace(theirs, ours)
        renamed[name] = value
    for name in [name for name in renamed if ".query." in name]:
        parts = [renamed.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        renamed[name.replace("attention.attention.query", "attn.qkv")] = torch.cat(parts)
    width = config["hidden_size"]
    backbone = dict(
        type="mmpretrain.VisionTransformer",
        arch=dict(
            embed_dims=width,
            num_layers=config["num_hidden_layers"],
            num_heads=config["num_attention_heads"],
            feedforward_channels=int(width * config["mlp_ratio"]),
        ),
        img_size=config["image_size"],
        patch_size=config["patch_size"],
        layer_scale_init_value=1e-5,  # any value but 0, which would leave the layer scales out
    )
    size = min(config["image_size"], 224)
    return Encoder(backbone, renamed, round(size * 256 / 224), size)


def _from_timm(config: dict[str, Any], weights: Weights) -> Encoder:
    if not find_spec("timm"):
        raise UserError("This backbone needs timm. Run: pip install timm")
    inputs = config["pretrained_cfg"]
    name = ".".join(filter(None, [config["architecture"], inputs.get("tag")]))
    backbone = dict(config.get("model_args", {}), type="mmpretrain.TIMMBackbone", model_name=name)
    backbone.pop("in_chans", None)  # TIMMBackbone sets it
    classifiers = inputs.get("classifier") or "head"
    dropped = tuple(f"{part}." for part in ([classifiers] if isinstance(classifiers, str) else classifiers))
    kept = {f"timm_model.{key}": value for key, value in weights.items() if not key.startswith(dropped)}
    size = inputs["input_size"][-1]
    return Encoder(backbone, kept, round(size / inputs.get("crop_pct", 1)), size, inputs["mean"], inputs["std"])


def _from_mmpretrain(config: Config, checkpoint: str) -> Encoder:
    if "backbone" not in config.get("model", {}):
        raise UserError(f"The config {config.filename} has no model.backbone. Choose an image classifier's.")
    inputs = config.model.get("data_preprocessor") or config.get("data_preprocessor", {})
    settings = {key: [value / 255 for value in inputs[key]] for key in ("mean", "std") if key in inputs}
    steps = config.get("test_dataloader", {}).get("dataset", {}).get("pipeline", [])
    sides = [step.get("scale") or step.get("crop_size") for step in steps]
    sides = [side if isinstance(side, int) else min(side) for side in sides if side]
    sides = sides or [32 if "CIFAR" in config.model.backbone.type else 224]
    weights = read_weights(checkpoint)
    return Encoder(config.model.backbone, under("backbone.", weights) or weights, sides[0], sides[-1], **settings)
