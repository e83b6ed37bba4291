"""How timm, Hugging Face's Transformers and MMPreTrain each describe a pretrained model, in mmncd's terms."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import torch

from mmncd.errors import UserError
from mmncd.files.images import Framing
from mmncd.pretrained.weights import Weights, with_prefix, without_sources

if TYPE_CHECKING:
    from mmengine import Config

TRANSFORMERS_TYPES = ("dinov2", "dinov2_with_registers", "vit")
_IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}

# Parts of Transformers' names for a ViT's weights, and what MMPreTrain and timm have in their place.
_MMPRETRAIN_NAMES = {
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.": "patch_embed.",
    "encoder.layer.": "layers.",
    "attention.output.dense.": "attn.proj.",
    "layer_scale1.lambda1": "attn.gamma1.weight",
    "layer_scale2.lambda1": "ffn.gamma2.weight",
    "mlp.fc1.": "ffn.layers.0.0.",
    "mlp.fc2.": "ffn.layers.1.",
    "intermediate.dense.": "ffn.layers.0.0.",
    "output.dense.": "ffn.layers.1.",
    ".norm": ".ln",
    "layernorm_before.": "ln1.",
    "layernorm_after.": "ln2.",
    "layernorm.": "ln1.",
}
_TIMM_NAMES = {
    "embeddings.cls_token": "cls_token",
    "embeddings.register_tokens": "reg_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection.": "patch_embed.proj.",
    "encoder.layer.": "blocks.",
    "attention.output.dense.": "attn.proj.",
    "layer_scale1.lambda1": "ls1.gamma",
    "layer_scale2.lambda1": "ls2.gamma",
    "weights_in.": "fc1.",
    "weights_out.": "fc2.",
    "layernorm.": "norm.",
}


@dataclass
class Pretrained:
    """A model with its weights. It was tested on images of `size` pixels."""

    embedder: dict[str, Any]  # the arguments of an `Embedder`
    weights: Weights  # under that module's names
    size: int
    framing: Framing | None = None  # one of our own models has its way to cut an image,
    centre: float = 1  # and takes this share of each side of that square

    def pooled_at_three_depths(self) -> "Pretrained":
        """Within a `LayerPooling`, if it runs as MMPreTrain's ViT. Any other keeps its own embedding."""
        if (vit := self.embedder["network"])["type"].removeprefix("mmpretrain.") != "VisionTransformer":
            return self
        embedder = self.embedder | dict(network=dict(type="LayerPooling", vit=vit), neck=None)
        return replace(
            self, embedder=embedder, weights=_prefixed("network.vit.", with_prefix("network.", self.weights))
        )


def from_mmncd(saved: Mapping[str, Any]) -> Pretrained:
    """A training run's checkpoint, or a result's model. It gives the features that it gave there."""
    model, weights = without_sources(saved["model"]), saved["state_dict"]
    inputs, backbone, kept = model["data_preprocessor"], model["backbone"], with_prefix("backbone.", weights)
    if backbone["type"] == "Embedder":
        backbone = {key: value for key, value in backbone.items() if key not in ("name", "tune_blocks")}
    if backbone["type"] == "Embedder" and not model.get("neck"):
        embedder = {key: value for key, value in backbone.items() if key != "type"}
    else:
        embedder = dict(network=backbone, neck=model.get("neck"), mean=inputs["mean"], std=inputs["std"])
        kept = _prefixed("network.", kept) | _prefixed("neck.", with_prefix("neck.", weights))
    return Pretrained(embedder, kept, inputs["size"], framing_of(saved), inputs.get("centre", 1))


def framing_of(saved: Mapping[str, Any]) -> Framing:
    central = dict(canvas=saved["model"]["data_preprocessor"]["canvas"], reading=saved.get("reading", 1))
    return Framing(**saved.get("framing", central))


def from_timm(config: Mapping[str, Any], weights: Weights) -> Pretrained:
    inputs, architecture = config["pretrained_cfg"], config["architecture"]
    size, is_fixed = inputs["input_size"][-1], inputs.get("fixed_input_size", False)
    shape = {"input_size": inputs["input_size"], "fixed_input_size": is_fixed}
    arguments = dict(config.get("model_args", {}), pretrained_cfg_overlay=shape)
    arguments.pop("num_classes", None)
    model = _load_by_timm(architecture, arguments, inputs.get("classifier") or (), weights)
    embedder: dict[str, Any] = {"mean": list(inputs["mean"]), "std": list(inputs["std"])}
    if hasattr(model, "dynamic_img_size") and type(model.patch_embed).__name__ == "PatchEmbed":
        arguments["dynamic_img_size"], embedder["patch"] = True, model.patch_embed.patch_size[0]
    elif is_fixed:
        embedder["side"] = size
    embedder["network"] = dict(arguments, type="TimmNetwork", architecture=architecture)
    return Pretrained(embedder, _prefixed("network.timm_model.", model.state_dict()), size)


def create_timm_model(architecture: str, num_classes: int = 0, **arguments: Any) -> Any:
    try:
        import timm
    except ImportError as error:
        raise UserError("This backbone needs timm. Run: pip install timm") from error
    if not timm.is_model(architecture):  # timm would also take an address here
        raise UserError(f"timm {timm.__version__} has no architecture {architecture}. Run: pip install -U timm")
    return timm.create_model(architecture, num_classes=num_classes, **arguments)


def _load_by_timm(architecture: str, arguments: Mapping[str, Any], classifiers: Any, weights: Weights) -> Any:
    """timm knows its weights' older names. It insists on every weight only if the classifier is loaded too."""
    bare = create_timm_model(architecture, **arguments)
    names = [classifiers, bare.pretrained_cfg.get("classifier") or (), "head"]
    names = [f"{name}.weight" for part in names for name in ([part] if isinstance(part, str) else part)]
    count = next((len(weights[name]) for name in names if name in weights), 0)
    source = {"state_dict": weights, "num_classes": count}
    try:
        model = create_timm_model(architecture, count, pretrained=True, pretrained_cfg=source, **arguments)
    except (RuntimeError, KeyError) as error:
        problem = str(error).strip().splitlines()[-1].strip().rstrip(".")
        raise UserError(f"The stored weights do not fit timm's {architecture}: {problem:.160}.") from error
    bare.load_state_dict(model.state_dict(), strict=False)
    return bare


def from_transformers(config: Mapping[str, Any], preprocessing: Mapping[str, Any], weights: Weights) -> Pretrained:
    """DINOv2, with or without registers, or a plain ViT such as the first DINO. The embedding is the class token."""
    needs_timm = config.get("num_register_tokens") or config.get("use_swiglu_ffn")
    network, weights = (_as_timm_vit if needs_timm else _as_mmpretrain_vit)(config, weights)
    normalisation = {key: preprocessing.get(f"image_{key}", usual) for key, usual in _IMAGENET.items()}
    if not preprocessing.get("do_normalize", True):
        normalisation = {"mean": [0.0] * 3, "std": [1.0] * 3}
    size = config["image_size"] if config["model_type"] == "vit" else min(config["image_size"], 224)
    embedder = dict(normalisation, network=network, patch=config["patch_size"])
    return Pretrained(embedder, _prefixed("network.", weights), size)


def in_mmpretrain_names(weights: Weights) -> Weights:
    """The weights of a ViT of Transformers', renamed. Any others are returned as they are."""
    is_theirs = any(name.endswith("embeddings.cls_token") for name in weights)
    return _renamed(weights, _MMPRETRAIN_NAMES) if is_theirs else weights


def _as_mmpretrain_vit(config: Mapping[str, Any], weights: Weights) -> tuple[dict[str, Any], Weights]:
    width, is_plain = config["hidden_size"], config["model_type"] == "vit"
    network = dict(
        type="mmpretrain.VisionTransformer",
        arch=dict(
            embed_dims=width,
            num_layers=config["num_hidden_layers"],
            num_heads=config["num_attention_heads"],
            feedforward_channels=config["intermediate_size"] if is_plain else int(width * config["mlp_ratio"]),
        ),
        img_size=config["image_size"],
        patch_size=config["patch_size"],
        qkv_bias=config.get("qkv_bias", True),
        norm_cfg=dict(type="LN", eps=config.get("layer_norm_eps", 1e-6)),
        layer_scale_init_value=0 if is_plain else 1e-5,  # any value but 0 makes room for DINOv2's layer scales
    )
    return network, in_mmpretrain_names(weights)


def _as_timm_vit(config: Mapping[str, Any], weights: Weights) -> tuple[dict[str, Any], Weights]:
    weights, width = _renamed(weights, _TIMM_NAMES), config["hidden_size"]
    # timm's DINOv2 with registers gives positions to the patches alone, so the class token takes its own in.
    weights["cls_token"] = weights["cls_token"] + weights["pos_embed"][:, :1]
    weights["pos_embed"] = weights["pos_embed"][:, 1:]
    network = dict(
        type="TimmNetwork",
        architecture=f"vit_{'giant' if config.get('use_swiglu_ffn') else 'small'}_patch14_reg4_dinov2",
        embed_dim=width,
        depth=config["num_hidden_layers"],
        num_heads=config["num_attention_heads"],
        mlp_ratio=(len(weights["blocks.0.mlp.fc1.weight"]) + 0.5) / width,  # timm rounds the product down
        img_size=config["image_size"],
        patch_size=config["patch_size"],
        reg_tokens=config.get("num_register_tokens", 0),
        dynamic_img_size=True,
    )
    kept = {name: value for name, value in weights.items() if not name.startswith("embeddings.")}
    return network, _prefixed("timm_model.", kept)


def _renamed(weights: Weights, names: Mapping[str, str]) -> Weights:
    """Without the prefix of a classifier's checkpoint, and with each layer's query, key and value joined."""
    prefix = next((name.partition("embeddings.")[0] for name in weights if name.endswith("embeddings.cls_token")), "")
    renamed = {}
    for name, value in with_prefix(prefix, weights).items():
        for theirs, ours in names.items():
            name = name.replace(theirs, ours)
        renamed[name] = value
    for name in [name for name in renamed if ".query." in name]:
        parts = [renamed.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        renamed[name.replace("attention.attention.query", "attn.qkv")] = torch.cat(parts)
    return renamed


def from_mmpretrain(config: "Config", weights: Weights) -> Pretrained:
    from mmncd.registry import MODELS

    if "backbone" not in config.get("model", {}):
        raise UserError(f"The config {config.filename} has no model.backbone. Choose an image classifier's.")
    network = without_sources(config.model.backbone)
    for key in ("frozen_stages", "norm_eval"):  # they were for its own training, and `tune_blocks` decides now
        network.pop(key, None)
    inputs = config.model.get("data_preprocessor") or config.get("data_preprocessor", {})
    dataset = (config.get("test_dataloader") or {}).get("dataset", {})
    bgr = _takes_bgr(inputs, dataset)
    embedder: dict[str, Any] = {"network": network, "bgr": bgr}
    for key, usual in _IMAGENET.items():
        embedder[key] = [value / 255 for value in inputs[key]][:: -1 if bgr else 1] if inputs.get(key) else usual
    kept = _prefixed("network.", with_prefix("backbone.", weights) or weights)
    if neck := _pooling_neck(config.model):
        embedder["neck"], kept = neck, kept | _prefixed("neck.", with_prefix("neck.", weights))
    sides = [step.get("scale") or step.get("crop_size") for step in dataset.get("pipeline", [])]
    sides = [side if isinstance(side, int) else min(side) for side in sides if side]
    sides = sides or [32 if "CIFAR" in network["type"] else 224]
    kind = MODELS.get(f"mmpretrain.{network['type'].removeprefix('mmpretrain.')}")
    if getattr(kind, "__name__", "") == "VisionTransformer":
        embedder["patch"] = network.get("patch_size", 16)
    elif kind and "img_size" in inspect.signature(kind).parameters:  # it is built for one size, as Swin is
        embedder["side"] = sides[-1]
    return Pretrained(embedder, kept, sides[-1])


def _takes_bgr(inputs: Mapping[str, Any], dataset: Mapping[str, Any]) -> bool:
    """MMPreTrain reads files as BGR, and leaves them so unless told otherwise. CIFAR's arrays are RGB."""
    steps = dataset.get("pipeline", [])
    reads_files = any("LoadImage" in step["type"] for step in steps)
    is_bgr = reads_files or ("to_rgb" in inputs and "CIFAR" not in dataset.get("type", ""))
    keys = ("to_rgb", "to_bgr", "bgr_to_rgb", "rgb_to_bgr")
    swaps = sum(any(part.get(key) for key in keys) for part in (inputs, *steps))
    return is_bgr and swaps % 2 == 0


def _pooling_neck(model: Mapping[str, Any]) -> Any:
    """A classifier's neck, unless it only averages. That of a self-supervised model serves its training alone."""
    neck = without_sources(model.get("neck"))
    only_averages = isinstance(neck, dict) and neck["type"].endswith("GlobalAveragePooling")
    return neck if model.get("type", "ImageClassifier").endswith("ImageClassifier") and not only_averages else None


def _prefixed(prefix: str, weights: Weights) -> Weights:
    return {prefix + name: value for name, value in weights.items()}
