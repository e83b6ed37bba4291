"""A tiny backbone and tiny piles of images, shared by the tests of discover and predict."""

import csv
import json
import re
from itertools import product
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file

import mmncd
from mmncd.files.tables import read_table, write_table
from mmncd.project.store import Store
from mmncd.review.session import Session

KNOWN = {"001": (220, 30, 30), "NA": (30, 220, 30), "=<b>é, 猫": (30, 30, 220), "grey": (128, 128, 128)}
NOVEL = {"yellow": (220, 220, 30), "cyan": (30, 220, 220), "pink": (220, 30, 220)}
COLOURS = KNOWN | NOVEL
VIT_NAMES = {
    ".norm1": ".layernorm_before",
    ".norm2": ".layernorm_after",
    "mlp.fc1": "intermediate.dense",
    "mlp.fc2": "output.dense",
}


def write_images(folder, colour, count, seed=0):
    """Noisy patches of one colour."""
    random = np.random.default_rng([seed, *colour])
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        pixels = np.array(colour) + random.integers(-4, 5, 3) + random.integers(-20, 21, (16, 18, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(Path(folder, f"{number}.png"))


def write_inputs(root, count=8):
    """known/, and a pile/ whose folders tell the truth: three new classes of falling size, and one known."""
    for name, colour in KNOWN.items():
        write_images(Path(root, "known", name), colour, count)
    for extra, (name, colour) in zip((4, 2, 0), NOVEL.items(), strict=True):
        write_images(Path(root, "pile", name), colour, count + extra)
    write_images(Path(root, "pile/deep/er/001"), KNOWN["001"], count // 2, seed=1)


def write_dinov2(folder, seed=0, kind="dinov2", depth=1, patch=7):
    """A DINOv2 of `depth` equal layers of 8 channels with random weights, in the Hugging Face hub's files and names.

    Its `kind` may also be "dinov2_with_registers", or "vit" as the first DINO is.
    """
    layer = "encoder.layer.0."
    shapes = {
        "embeddings.cls_token": (1, 1, 8),
        "embeddings.mask_token": (1, 8),
        "embeddings.position_embeddings": (1, 5, 8),
        "embeddings.patch_embeddings.projection.weight": (8, 3, patch, patch),
        "embeddings.patch_embeddings.projection.bias": (8,),
        f"{layer}layer_scale1.lambda1": (8,),
        f"{layer}layer_scale2.lambda1": (8,),
    }
    attention = [f"attention.attention.{part}" for part in ("query", "key", "value")]
    for linear in [*attention, "attention.output.dense", "mlp.fc1", "mlp.fc2"]:
        shapes |= {f"{layer}{linear}.weight": (8, 8), f"{layer}{linear}.bias": (8,)}
    shapes |= {"embeddings.register_tokens": (1, 2, 8)} if kind == "dinov2_with_registers" else {}
    generator = torch.Generator().manual_seed(seed)
    weights = {name: 0.3 * torch.randn(shape, generator=generator) for name, shape in shapes.items()}
    for norm in (f"{layer}norm1", f"{layer}norm2", "layernorm"):
        weights |= {f"{norm}.weight": torch.ones(8), f"{norm}.bias": torch.zeros(8)}
    for number, name in product(range(1, depth), [name for name in weights if name.startswith(layer)]):
        weights[name.replace("layer.0", f"layer.{number}")] = weights[name].clone()
    config = dict(model_type=kind, hidden_size=8, num_hidden_layers=depth, num_attention_heads=2, mlp_ratio=1)
    config |= dict(num_register_tokens=2) if kind == "dinov2_with_registers" else {}
    if kind == "vit":
        config |= dict(intermediate_size=8, layer_norm_eps=1e-12)
        for old, new in VIT_NAMES.items():
            weights = {name.replace(old, new): value for name, value in weights.items() if "layer_scale" not in name}
    Path(folder).mkdir(parents=True)
    Path(folder, "config.json").write_text(json.dumps(config | dict(image_size=2 * patch, patch_size=patch)))
    save_file(weights, Path(folder, "model.safetensors"))
    return str(folder)


def discover_tiny(**options):
    """Inputs, a backbone and a result in out/."""
    write_inputs(".")
    return mmncd.discover("known", "pile", "out", backbone=write_dinov2("tiny"), **options)


def labels_in(table="out/assignments.csv"):
    return dict(read_table(Path(table), ["path", "label"]).values())


def rows(path):
    with Path(path).open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return list(csv.DictReader(file))


def save_table(found, file="out/assignments.csv"):
    """Save `rows`, as a spreadsheet would."""
    with Path(file).open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.DictWriter(stream, list(dict.fromkeys(name for row in found for name in row)))
        writer.writeheader()
        writer.writerows(found)


def edit(changes, copy=None, file="out/assignments.csv"):
    """Save the table, or an earlier `copy` of its rows, with other labels for some paths."""
    save_table([row | {"label": changes.get(row["path"], row["label"])} for row in copy or rows(file)], file)


def table(columns, pairs, name="table.csv"):
    write_table(Path(name), columns.split(), pairs.items())
    return name


def in_the_page(action, *arguments, folder="out"):
    """Do what the page's server does for an action, and die before any view is renewed. Paths stand for rows."""
    session = Session(Store(Path(folder)))
    with session.store.writing() as project:
        paths = project.batches.paths
        arguments = [list(map(paths.index, each)) if isinstance(each, list) else each for each in arguments]
        getattr(session, action)(*arguments)
    return session.view()


def report_in(folder="out"):
    return json.loads(re.search(r'id="data">(.*?)</script>', Path(folder, "report.html").read_text("utf-8"))[1])


def snapshot(*folders):
    """Every file's content, to show that none has changed."""
    return {path: path.read_bytes() for folder in folders for path in Path(folder).rglob("*") if path.is_file()}


def write_frames(root):
    """known.csv and pile.csv, of four boxes in each grey frame. Returns each of the pile's boxes with its colour."""
    random, tables = np.random.default_rng(0), {"known": list(KNOWN) * 8, "pile": [*NOVEL, "grey"] * 9}
    Path(root, "frames").mkdir()
    for table, names in tables.items():
        boxes = {}
        for start in range(0, len(names), 4):
            path, pixels = f"frames/{table}{start}.png", np.full((60, 120, 3), 90)
            for place, name in enumerate(random.permutation(names[start : start + 4]).tolist()):
                x, y, width, height = 30 * place + 2, *random.integers([0, 14, 14], [30, 26, 26]).tolist()
                noise = random.integers(-4, 5, 3) + random.integers(-20, 21, (height, width, 3))
                pixels[y : y + height, x : x + width] = COLOURS[name] + noise
                boxes[path, x, y, width, height] = name
            Image.fromarray(pixels.astype(np.uint8)).save(Path(root, path))
        cells = [[*map(str, box), name if table == "known" else ""] for box, name in boxes.items()]
        write_table(Path(root, f"{table}.csv"), ["path", "x", "y", "width", "height", "label"], cells)
    return boxes
