import numpy as np
import pytest
import torch
import torch.nn.functional as F

from mmncd.discovery.fit import fit
from mmncd.files.saved import write_saved
from mmncd.models import LayerPooling
from mmncd.models.backbones import build_backbone
from mmncd.models.stored import describe_model, load_model
from mmncd.registry import MODELS

VIT = dict(
    type="mmpretrain.VisionTransformer",
    arch=dict(embed_dims=8, num_layers=6, num_heads=2, feedforward_channels=8),
    img_size=16,
    patch_size=4,
)
PREPROCESSOR = dict(type="MultiView", canvas=16, size=16, mean=[0.5] * 3, std=[0.25] * 3)


@torch.no_grad()
def test_layer_pooling_is_the_central_patches_and_class_token_at_three_depths():
    pooled, images = LayerPooling(VIT).eval(), torch.randn(3, 3, 16, 16)
    outputs = []
    for layer in pooled.vit.layers:
        layer.register_forward_hook(lambda module, inputs, output: outputs.append(output))
    features = pooled(images)
    tokens = [pooled.vit.ln1(outputs[depth]) for depth in (1, 3, 5)]
    parts = [part for layer in tokens for part in (layer[:, [6, 7, 10, 11]].mean(1), layer[:, 0])]
    assert torch.allclose(features, torch.cat([F.normalize(part) for part in parts], dim=1), atol=1e-6)


def test_layer_pooling_takes_a_vit_without_a_class_token():
    pooled = LayerPooling(dict(VIT, with_cls_token=False, out_type="avg_featmap"))
    assert pooled(torch.randn(2, 3, 16, 16)).shape == (2, 48)


@torch.no_grad()
@pytest.mark.parametrize("backbone_cfg", [dict(type="LayerPooling", vit=VIT), dict(type="SmallConvNet")])
@pytest.mark.parametrize("num_new", [0, 2])
def test_the_saved_model_answers_as_the_run_did(backbone_cfg, num_new, tmp_path):
    torch.manual_seed(0)
    images = (torch.randint(200, (5, 1, 3, 1, 1)) + torch.randint(56, (5, 12, 3, 16, 16))).flatten(0, 1).byte()
    backbone = build_backbone(backbone_cfg)
    backbone.eval()
    features = backbone(MODELS.build(PREPROCESSOR)(dict(images=images))["inputs"].views[0][0])
    features = (features if features.ndim == 2 else features.mean((2, 3))).numpy()
    found = fit(features[:30], np.arange(30) // 12, features[30:], num_new=num_new, self_check=False)
    assert found.num_new == num_new

    model, cfg = found.to_model(backbone_cfg, PREPROCESSOR, backbone)
    write_saved(tmp_path / "model.pth", describe_model(model, cfg, ["a", "b", "c"]))
    (prediction,) = load_model(tmp_path / "model.pth")[0].test_step(dict(images=images[30:]))
    confidence, classes = prediction.joint[prediction.head].softmax(-1).max(-1)
    assert classes.tolist() == found.classes.tolist()
    assert np.allclose(confidence, found.confidence, atol=1e-3)
