import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT
from piles import KNOWN, NOVEL, write_dinov2, write_images

benchmark = SimpleNamespace(**runpy.run_path(str(ROOT / "tools/benchmark_discover.py")))
TRUTH = np.repeat(np.arange(8), 50)


@pytest.mark.parametrize("seed", range(3))
def test_splits_hide_the_same_half_of_the_classes_in_every_pile(seed):
    splits = {kind: benchmark.split(np.arange(len(TRUTH)), TRUTH, seed, kind) for kind in benchmark.PILES}
    (known,) = {frozenset(split.labels) - {-1} for split in splits.values()} - {frozenset()}
    assert len(known) == 4
    for split in splits.values():
        assert len(set(split.features)) == len(split.features)
        assert np.array_equal(TRUTH[split.features], split.truth)
    novel = {kind: split.novel[split.labels == -1] for kind, split in splits.items()}
    assert (novel["given"].mean(), novel["default"].mean()) == (1, pytest.approx(2 / 3))
    assert (novel["nothing"].sum(), novel["rare"].sum(), len(novel["rare"])) == (0, 5, 69)
    assert sorted(np.unique(splits["tail"].truth[splits["tail"].novel], return_counts=True)[1]) == [4, 8, 15, 30]


def test_a_novel_image_given_a_known_class_is_wrong():
    split = benchmark.Split(None, labels=np.array([0, -1, -1, -1, -1]), truth=np.array([0, 5, 5, 7, 7]))
    assert split.accuracy(np.array([0, 1, 1, 0, 0])) == 50


def test_it_prints_a_table_for_a_folder_of_classes(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MMNCD_CACHE", str(tmp_path / "cache"))
    for number, colour in enumerate((KNOWN | NOVEL).values()):
        write_images(f"colours/{number}", colour, 10)
    benchmark.main(["colours", "--seeds", "0", "--backbone", write_dinov2("weights")])
    header, _, *lines = capsys.readouterr().out.splitlines()
    figures = {(cells[1], cells[2]): float(cells[3]) for line in lines if (cells := f" {line} ".split(" | "))}
    assert header == "| Pile | Measure | colours | All |"
    assert {kind for kind, _ in figures} == set(benchmark.PILES)
    assert figures["given", "novel ACC"] == figures["given", "baseline: whitened k-means"] == 100
