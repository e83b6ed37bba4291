"""The pictures of `mmncd test --figures`."""

import io
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from mmengine.runner import Runner
from scipy.special import log_softmax

from mmncd.engine.processes import bare_model
from mmncd.errors import UserError
from mmncd.evaluation import plots
from mmncd.evaluation.outputs import observe
from mmncd.files.safe import write_whole
from mmncd.ops.matching import count_pairs, match
from mmncd.structures import EVALUATED_SPLITS

_SIGNATURES = {"png": {"Software": "mmncd"}, "pdf": {"Creator": "mmncd"}}
_POINTS_ON_MAP = 4000
_IMAGES_PER_CLUSTER = 10


def write_figures(runner: Runner, history: Sequence[dict[str, float]], folder: Path) -> list[str]:
    """Draw the model of a testing `runner`, and its training `history`. Returns the files' names, less the suffix."""
    with matplotlib.rc_context(plots.STYLE):
        figures = dict(_draw(runner, history))
        _require_own([folder / f"{name}.png" for name in figures], [folder / f"{name}.pdf" for name in figures])
        for (name, figure), (kind, metadata) in product(figures.items(), _SIGNATURES.items()):
            content = io.BytesIO()
            figure.savefig(content, format=kind, metadata=metadata)
            with write_whole(folder / f"{name}.{kind}") as file:
                file.write(content.getbuffer())
    return list(figures)


def _require_own(pngs: Sequence[Path], pdfs: Sequence[Path]) -> None:
    foreign = [path for path in pngs if path.exists() and b"Software\0mmncd" not in path.read_bytes()]
    foreign += [path for path in pdfs if path.exists() and b"/Creator (mmncd)" not in path.read_bytes()]
    if foreign:
        raise UserError(
            f"{foreign[0]} was not drawn by mmncd, so it is left alone. Move it, or use another --work-dir."
        )


def _draw(runner: Runner, history: Sequence[dict[str, float]]) -> Iterator[tuple[str, Figure]]:
    dataset = runner.test_dataloader.dataset
    known_names, novel_names = dataset.metainfo["known_classes"], dataset.metainfo["novel_classes"]
    num_known, num_clusters = len(known_names), bare_model(runner).num_novel
    # Clusters beyond the number of classes are matched to none.
    matched_names = novel_names + ["(no class)"] * (num_clusters - len(novel_names))
    num_novel = len(matched_names)
    seen = observe(bare_model(runner), dataset, runner.test_dataloader)
    confidence = log_softmax(seen["novel"].astype(float), axis=-1).max(-1)
    seen |= {name: seen[name].argmax(-1) for name in ("known", "novel", "joint") if name in seen}
    pile, novel, known = (np.flatnonzero(seen["split"] == number) for number in range(len(EVALUATED_SPLITS)))
    test, truth = np.concatenate([known, novel]), seen["truth"]

    shown = np.random.default_rng(0).permutation(test)[:_POINTS_ON_MAP]
    if len(shown) > 3:
        yield "tsne", plots.class_map(seen["features"][shown], truth[shown], known_names, novel_names)

    def matched(rows: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        """Each cluster's novel class, fitted on `rows`."""
        return match(clusters[rows], truth[rows] - num_known, num_novel)

    clusters = seen["novel"]
    as_novel = matched(novel, clusters)[clusters[novel]]
    panels = {"Novel classes": (count_pairs(truth[novel] - num_known, as_novel, num_novel), matched_names)}
    if "known" in seen:
        panels = {"Known classes": (count_pairs(truth[known], seen["known"][known], num_known), known_names)} | panels
    yield "confusion_aware", plots.confusions("Task-aware, test images", panels)

    if "joint" in seen:
        # Known outputs keep their classes, as in the strict figure; only clusters are matched.
        outputs = seen["joint"]
        as_class = num_known + matched(novel[outputs[novel] >= num_known], outputs - num_known)
        answers = np.concatenate([np.arange(num_known), as_class])[outputs[test]]
        counts = count_pairs(truth[test], answers, num_known + num_novel)
        panel = {"Known classes, then novel": (counts, known_names + matched_names)}
        yield "confusion_agnostic", plots.confusions("Task-agnostic, test images", panel, divide_at=num_known)

    if dataset.metainfo.get("generalised"):
        names, outputs = known_names + matched_names, seen["joint"][pile]
        best_class = match(outputs, truth[pile], len(names))
        panel = {"Old classes, then new": (count_pairs(truth[pile], best_class[outputs], len(names)), names)}
        yield "confusion_generalised", plots.confusions("Unlabelled training images", panel, divide_at=num_known)
        cluster_names, pile = [names[number] for number in best_class[num_known:]], pile[outputs >= num_known]
    else:
        cluster_names = [matched_names[number] for number in matched(pile, clusters)]
    sheet = {}
    by_confidence = pile[np.argsort(-confidence[pile], kind="stable")]
    for cluster in range(num_clusters):
        members = by_confidence[clusters[by_confidence] == cluster]
        if len(members):
            images = dataset.__getitems__(members[:_IMAGES_PER_CLUSTER].tolist())["images"].cpu().numpy()
            sheet[f"new_{cluster:02}: {len(members)} images, matched to {cluster_names[cluster]}"] = images
    if sheet:
        yield "clusters", plots.cluster_sheet(sheet, _IMAGES_PER_CLUSTER)
    yield "curves", plots.curves(history)
