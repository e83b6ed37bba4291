import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT
from piles import KNOWN, NOVEL, write_dinov2, write_images

benchmark = SimpleNamespace(**runpy.run_path(str(ROOT / "tools/benchmark_discover.py")))
TRUTH = np.repeat(np.arange(8), 50)


@pytest.mark.parametrize("seed", range(3))
def test_splits_hide_the_same_half_of_the_classes_in_every_setting(seed):
    splits = {setting: benchmark.split(TRUTH, seed, setting) for setting in benchmark.SETTINGS}
    (known,) = {frozenset(TRUTH[labelled]) for labelled, _ in splits.values()}
    assert len(known) == 4
    assert not any(set(labelled) & set(pile) for labelled, pile in splits.values())
    assert not known & set(TRUTH[splits["all-new"][1]])
    assert sorted(np.unique(TRUTH[splits["uneven"][1]], return_counts=True)[1]) == [4, 9, 19, 40]
    assert np.isin(TRUTH[splits["mixed"][1]], list(known)).mean() == pytest.approx(1 / 3)


def test_a_novel_image_given_a_known_class_is_wrong():
    assert benchmark.accuracy(np.array([1, 1, -1, -1]), np.array([5, 5, 7, 7])) == 50


def test_it_prints_a_table_for_a_folder_of_classes(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MMNCD_CACHE", str(tmp_path / "cache"))
    for number, colour in enumerate((KNOWN | NOVEL).values()):
        write_images(f"colours/{number}", colour, 10)
    benchmark.main(["colours", "--seeds", "0", "--backbone", write_dinov2("weights")])
    header, _, *lines = capsys.readouterr().out.splitlines()
    figures = {(cells[1], cells[2]): float(cells[3]) for line in lines if (cells := f" {line} ".split(" | "))}
    assert header == "| Setting | Measure | colours |"
    assert {setting for setting, _ in figures} == set(benchmark.SETTINGS)
    assert figures["all-new", "`prototypes`"] == figures["all-new", "whitened k-means"] == 100
