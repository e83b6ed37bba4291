from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from piles import write_dinov2

from mmncd import ClassDiscoverer
from mmncd.discovery.confidence import TEMPERATURE
from mmncd.embedding.encoder import Encoder
from mmncd.models import LayerPooling
from mmncd.models.stored import load_model
from mmncd.results.model import write_model

VIT = dict(
    type="mmpretrain.VisionTransformer",
    arch=dict(embed_dims=8, num_layers=6, num_heads=2, feedforward_channels=8),
    img_size=16,
    patch_size=4,
)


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
@pytest.mark.parametrize(("num_known", "num_new"), [(3, 0), (3, 2), (0, 5)])
def test_the_saved_model_answers_as_the_estimator_does(num_known, num_new):
    torch.manual_seed(0)
    images = (torch.randint(200, (5, 1, 3, 1, 1)) + torch.randint(56, (5, 4, 3, 14, 14))).flatten(0, 1).byte()
    encoder = Encoder(write_dinov2("tiny"))
    features, truth = encoder(images).numpy(), np.arange(20) // 4
    fitted = np.arange(20) % 2 == 0  # fewer than there are features, so the others lie partly off the axes
    found = ClassDiscoverer(num_new).fit(features[fitted], np.where(truth < num_known, truth, -1)[fitted])

    write_model(Path("model.pth"), encoder, found.classifier_, list("abc"[:num_known]))
    (prediction,) = load_model(Path("model.pth"))[0].test_step(dict(images=images))
    cosines, classes = (TEMPERATURE * prediction.joint[prediction.head]).max(-1)
    assert prediction.novel.shape == (1, 20, num_new)
    assert classes.tolist() == found.predict(features).tolist()
    assert np.allclose(1 - cosines, found.novelty(features), atol=1e-4)
