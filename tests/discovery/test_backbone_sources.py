import json
import os
import socket
import sys
import threading
from functools import partial
from hashlib import sha1
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
from helpers import run
from piles import write_dinov2, write_inputs
from safetensors.torch import load_file, save_file

from mmncd.embedding.encoder import Encoder
from mmncd.errors import UserError
from mmncd.models.backbones import build_backbone

CONFIG = """
model = dict(backbone=dict(type='ResNet_CIFAR', depth=18, base_channels=4, stem_channels=4))
data_preprocessor = dict(mean=[51, 51, 51], std=[102, 102, 102])
test_dataloader = dict(dataset=dict(pipeline=[
    dict(type='ResizeEdge', scale=20), dict(type='CenterCrop', crop_size=16), dict(type='PackInputs')]))
"""


def squares(side):
    return torch.randint(256, (2, 3, side, side), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def server():
    """Serves the current folder."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=Path.cwd())) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


def test_the_fingerprint_follows_the_weights_and_not_their_place():
    a, b, c = (Encoder(write_dinov2(name, seed)).fingerprint() for name, seed in dict(a=0, b=0, c=1).items())
    assert a == b != c


def test_a_missing_weight_is_never_left_random():
    weights = load_file(write_dinov2("tiny") + "/model.safetensors")
    del weights["encoder.layer.0.layer_scale1.lambda1"]
    save_file(weights, "tiny/other.safetensors")
    Path("tiny/other.safetensors").replace("tiny/model.safetensors")
    with pytest.raises(UserError, match=r"lack .*layers\.0\.attn\.gamma1"):
        Encoder("tiny")


def test_an_mmpretrain_model_from_a_folder_or_by_name(server, monkeypatch):
    from mmpretrain.apis import ModelHub

    resnet = build_backbone(dict(type="ResNet_CIFAR", depth=18, base_channels=4, stem_channels=4))
    resnet.eval()
    Path("mine").mkdir()
    Path("mine/resnet.py").write_text(CONFIG)
    state = {f"backbone.{name}": value for name, value in resnet.state_dict().items()}
    torch.save({"state_dict": state | {"head.fc.bias": torch.zeros(3)}}, "mine/epoch_9.pth")
    Path("index.yml").write_text(
        f"Models:\n- Name: my_resnet\n  Config: mine/resnet.py\n  Weights: {server}/mine/epoch_9.pth\n"
    )
    ModelHub.register_model_index(Path("index.yml").resolve())
    monkeypatch.setenv("TORCH_HOME", str(Path.cwd()))
    expected = resnet((squares(16) - 51.0) / 102)[-1].mean((2, 3))
    for name in ("mine", "my_resnet"):
        torch.testing.assert_close(Encoder(name)(squares(16)), expected)
        assert Encoder(name).framing.canvas == 16


def test_a_timm_model_from_a_folder():
    timm = pytest.importorskip("timm")
    model = timm.create_model("test_resnet").eval()
    Path("mine").mkdir()
    save_file(model.state_dict(), "mine/model.safetensors")
    inputs = dict(input_size=[3, 32, 32], mean=[0.5] * 3, std=[0.5] * 3, classifier="fc")
    Path("mine/config.json").write_text(json.dumps(dict(architecture="test_resnet", pretrained_cfg=inputs)))
    expected = model.forward_features(squares(32) / 127.5 - 1).mean((2, 3))
    torch.testing.assert_close(Encoder("mine")(squares(32)), expected)


def test_wrong_backbones_are_explained():
    Path("empty").mkdir()
    Path("bert").mkdir()
    Path("bert/config.json").write_text('{"model_type": "bert"}')
    Path("bert/model.safetensors").touch()
    causes = {
        "resnet-nonsense": "no backbone resnet-nonsense",
        "./gone": "no backbone ./gone",
        "empty": "not a folder of weights",
        "bert": "type bert is not supported",
        "bert/config.json": "is a file",
    }
    for name, cause in causes.items():
        with pytest.raises(UserError, match=cause):
            Encoder(name)


def test_no_network_gets_one_line_that_offers_a_folder():
    write_inputs(".", count=2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # it never listens, so connections are refused
        hub = dict(HF_ENDPOINT=f"http://127.0.0.1:{closed.getsockname()[1]}", HF_HUB_CACHE="hub", no_proxy="127.0.0.1")
        command = [
            sys.executable,
            "-c",
            "from mmncd.cli import main; main()",
            "discover",
            "known",
            "pile",
            "--out",
            "o",
        ]
        ended = run(command, env=os.environ | hub)
    (line,) = ended.stderr.splitlines()
    assert ended.returncode == 1
    assert line.startswith("Error: Cannot download facebook/dinov2-small")
    assert "give that as --backbone" in line


def test_weights_from_a_diverged_run_are_refused():
    encoder = Encoder(write_dinov2("tiny"))
    encoder.backbone.network.vit.cls_token.data.fill_(torch.nan)
    with pytest.raises(UserError, match="NaN"):
        encoder.describe(squares(14).numpy())


class Hub(SimpleHTTPRequestHandler):
    """Serves each folder as the model lab/FOLDER, as the Hugging Face hub would."""

    def translate_path(self, path):
        _, _, model, _, _, name = path.split("/")
        return str(Path(model, name).absolute())

    def send_head(self):
        file = Path(self.translate_path(self.path))
        self.fault = "GatedRepo" if file.parent.name == "gated" else None if file.exists() else "EntryNotFound"
        return self.send_error(403) if self.fault == "GatedRepo" else super().send_head()

    def end_headers(self):
        self.send_header(
            *(("X-Error-Code", self.fault) if self.fault else ("ETag", sha1(self.path.encode()).hexdigest()))
        )
        self.send_header("X-Repo-Commit", "0" * 40)
        super().end_headers()


def test_a_hub_model_brings_its_own_normalisation_or_says_what_stands_in_the_way():
    for name in ("own", "plain", "sharded"):
        write_dinov2(name)
    Path("own/preprocessor_config.json").write_text('{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.2, 0.2, 0.2]}')
    Path("sharded/model.safetensors").rename("sharded/model-00001-of-00002.safetensors")
    Path("sharded/model.safetensors.index.json").write_text("{}")
    script = """
from mmncd.pretrained.resolving import UserError, resolve
for name in ("lab/own", "lab/plain", "lab/gated", "lab/sharded", "sharded"):
    try:
        print(resolve(name).embedder["mean"])
    except UserError as error:
        print(error)
"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        hub = dict(HF_ENDPOINT=f"http://127.0.0.1:{http.server_port}", HF_HUB_CACHE="hub", no_proxy="127.0.0.1")
        ended = run([sys.executable, "-c", script], env=os.environ | hub)
        http.shutdown()
    own, plain, gated, *sharded = ended.stdout.splitlines()
    assert (own, plain) == ("[0.5, 0.5, 0.5]", "[0.485, 0.456, 0.406]")
    assert gated.startswith("lab/gated is gated")
    assert ["weights in several files" in line for line in sharded] == [True, True]
