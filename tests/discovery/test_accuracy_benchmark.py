import benchmark_discover
import benchmark_small_piles as benchmark
import numpy as np
import pytest
from piles import KNOWN, NOVEL, write_dinov2, write_images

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


@pytest.mark.parametrize(
    ("kind", "sizes"), [("mixed", [50] * 4), ("tail", [5, 11, 23, 50]), ("one", [50]), ("rare", [5]), ("none", [])]
)
def test_the_large_piles(kind, sizes):
    split = benchmark_discover.split(np.arange(len(TRUTH)), TRUTH, 0, 50, kind)
    assert sorted(np.unique(split.truth[split.novel], return_counts=True)[1]) == sizes
    assert (np.sum(~split.pile), np.sum(split.pile & ~split.novel), len(set(split.features))) == (
        80,
        120,
        200 + sum(sizes),
    )


def test_a_set_is_reported_under_the_settings_that_are_best_on_the_others():
    trials = {key: {30: {"ACC": dict(a=[a], b=[b])}} for key, (a, b) in dict(one=(90, 10), other=(20, 80)).items()}
    assert benchmark_discover.left_out(trials, ["a", "b"])[30]["ACC"] == dict(a=[20], b=[10])


def test_the_large_benchmark_prints_ours_beside_the_baselines(capsys):
    for number, colour in enumerate((KNOWN | NOVEL).values()):
        write_images(f"colours/{number}", colour, 15)
    benchmark_discover.main(["colours", "--seeds", "0", "--per-class", "15", "--backbone", write_dinov2("weights")])
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()]
    accuracy = {cells[0]: float(cells[3]) for cells in rows if cells[2:3] == ["ACC"]}
    assert list(accuracy) == ["| mmncd", "| kmeans", "| ceiling"]
    assert min(accuracy.values()) > 80
