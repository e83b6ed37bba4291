import csv
import json
import re
from pathlib import Path
from statistics import mean, stdev

import pytest
from helpers import COLOURS, TINY, TINY_FOLDERS, cfg_options, command, run, train_folders, write_config, write_folders
from PIL import Image

import mmncd
from mmncd import cli
from mmncd.evaluation.comparison import write_tables

ACC = "aware/unlabelled_train/acc"


def read(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def test_a_benchmark_runs_only_what_is_missing(capsys):
    configs = ["uno/digits", "iic/digits", write_config("model = dict(temperature=0.2)")]
    cli.run(["benchmark", *configs, "--seeds", "1", *cfg_options(TINY)])
    folder = Path("work_dirs/benchmark")
    written = (folder / "uno/digits/seed0/metrics.json").stat().st_mtime_ns
    cli.run(["benchmark", *configs, "--seeds", "2", *cfg_options(TINY)])
    assert (folder / "uno/digits/seed0/metrics.json").stat().st_mtime_ns == written
    assert (folder / "tables.md").read_text() in capsys.readouterr().out
    uno, iic, mine = (row for row in read(folder / "task_aware.csv") if row["metric"] == ACC)
    values = [json.loads(path.read_text())[ACC] for path in folder.glob("uno/digits/*/metrics.json")]
    assert (float(uno["mean"]), float(uno["deviation"])) == pytest.approx((mean(values), stdev(values)), abs=1e-4)
    assert (uno["seeds"], uno["published"], iic["method"]) == ("2", "", "IIC (iic/digits)")
    assert mine["method"].endswith("/mine)")
    assert float(uno["seconds"]) > 0
    assert (len(read(folder / "task_agnostic.csv")), len(read(folder / "ablation.csv"))) == (12, 9)


def test_tables_hold_the_published_figures_and_imagenet_is_the_mean_of_its_subsets():
    def seeds(*values):
        return [{ACC: value, "seconds": 600.0} for value in values]

    runs = {("IIC", "CIFAR10"): seeds(98.0, 99.0), ("RS", "ImageNet (A)"): seeds(70.0)}
    runs |= {("IIC", f"ImageNet ({name})"): seeds(acc, acc + 2) for name, acc in dict(A=80.0, B=90.0, C=91.0).items()}
    write_tables(runs, Path())
    assert [(row["benchmark"], row["mean"], row["published"]) for row in read("task_aware.csv")] == [
        ("CIFAR10", "98.5", "99.1"),
        ("ImageNet (A)", "70.0", ""),
        ("ImageNet", "88.0", "91.9"),
    ]
    assert [(row["method"], row["published"]) for row in read("ablation.csv")] == [("IIC", "99.11"), ("IIC", "91.9")]
    assert re.search(r"\| 98.5 ± 0.7 \(99.1\) \| - +\| 2, 10 min ", Path("tables.md").read_text())
    write_tables(runs, Path(), {("IIC", "CIFAR10"): ["data.limit"]})
    assert "(99.1†)" in Path("tables.md").read_text()
    assert "† IIC on CIFAR10: The recipe differs from the published one (data.limit)" in Path("tables.md").read_text()
    assert [row["recipe_differs"] for row in read("task_aware.csv")] == ["data.limit", "", ""]


def test_figures_are_drawn_for_any_class_names():
    write_folders(classes=dict(zip(["$a^$", "b & <c>", "é", "_d"], COLOURS.values(), strict=True)))
    train_folders()
    mmncd.test("iic/folders", "run/final.pth", "run", options=TINY_FOLDERS, figures=True)
    pictures = {path.stem: Image.open(path).convert("L") for path in Path("run").glob("*.png")}
    assert pictures.keys() == {"tsne", "confusion_aware", "confusion_agnostic", "clusters", "curves"}
    assert all(picture.width > 500 and picture.getextrema() == (0, 255) for picture in pictures.values())
    assert {path.stem for path in Path("run").glob("*.pdf") if path.read_bytes().startswith(b"%PDF")} == pictures.keys()
    mmncd.test("iic/folders", "run/final.pth", "run", options=TINY_FOLDERS, figures=True)  # it knows them for its own


@pytest.mark.processes
def test_the_speed_benchmark_prints_a_row_for_each_contender():
    write_folders()
    options = {key: value for key, value in TINY_FOLDERS.items() if not key.startswith("model.backbone")}
    result = run(
        command("step", "iic/folders", "--steps", 1, "--warmup", 1, *cfg_options(options), tool="benchmark_speed")
    )
    assert result.returncode == 0, result.stderr
    rows = [[cell.strip() for cell in line.split("|")] for line in result.stdout.splitlines()[3:]]
    assert [row[1] for row in rows] == ["baseline", "mmncd"]
    assert all(float(row[3]) == pytest.approx(8000 / float(row[2]), rel=0.05) for row in rows)
