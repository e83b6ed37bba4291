import numpy as np
import pytest
import torch
import torch.nn.functional as F
from piles import KNOWN, NOVEL, write_dinov2, write_images, write_inputs

import mmncd
from mmncd.models import LayerPooling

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


@pytest.mark.parametrize("known", ["known", None])
def test_the_saved_model_answers_as_the_estimator_does(known):
    write_inputs(".", count=2)  # fewer images than features, so later ones lie partly off the axes
    mmncd.discover(known, "pile", "out", backbone=write_dinov2("tiny", seed=1), num_new=3)
    labels = np.repeat([0, 1, 2, 3, -1], [2, 2, 2, 2, 13])[0 if known else 8 :]
    found = mmncd.ClassDiscoverer(3).fit(mmncd.embed(["known", "pile"][0 if known else 1 :], "tiny"), labels)

    for name, colour in (KNOWN | NOVEL).items():
        write_images(f"later/{name}", colour, 2, seed=5)
    answers, later = mmncd.NCDInferencer("out", reject=True)("later"), mmncd.embed("later", "tiny")
    assert [answer["pred_scores"].argmax() for answer in answers] == found.predict(later).tolist()
    assert [answer["novelty"] for answer in answers] == pytest.approx(found.novelty(later), abs=0.02)
