"""The pictures of `mmncd test --figures`."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib
import numpy as np
import torch
from matplotlib.figure import Figure
from mmengine.runner import Runner
from torch.utils.data import DataLoader
from tqdm import tqdm

from mmncd.data.datasets import keep_batch
from mmncd.engine.processes import bare_model
from mmncd.errors import UserError
from mmncd.evaluation import plots
from mmncd.files.safe import write_whole
from mmncd.ops.matching import count_pairs, match
from mmncd.structures import EVALUATED_SPLITS

_SIGNATURE = "mmncd"
_POINTS_ON_MAP = 4000
_IMAGES_PER_CLUSTER = 10


def write_figures(runner: Runner, history: Sequence[dict[str, float]], folder: Path) -> list[str]:
    """Draw the model of a testing `runner`, and its training `history`. Returns the names of the files."""
    names = []
    with matplotlib.rc_context(plots.STYLE):
        figures = dict(_draw(runner, history))
        _require_own([folder / name for name in figures])
        for name, figure in figures.items():
            png = io.BytesIO()
            figure.savefig(png, format="png", metadata={"Software": _SIGNATURE})
            with write_whole(folder / name) as file:
                file.write(png.getbuffer())
            names.append(name)
    return names


def _require_own(paths: Sequence[Path]) -> None:
    unsigned = [path for path in paths if path.exists() and f"Software\0{_SIGNATURE}".encode() not in path.read_bytes()]
    if unsigned and unsigned != paths:  # a whole set of them is from a release that did not sign its figures
        raise UserError(
            f"{unsigned[0]} was not drawn by mmncd, so it is left alone. Move it, or use another --work-dir."
        )


def _draw(runner: Runner, history: Sequence[dict[str, float]]) -> Iterator[tuple[str, Figure]]:
    dataset = runner.test_dataloader.dataset
    known_names, novel_names = dataset.metainfo["known_classes"], dataset.metainfo["novel_classes"]
    num_known, num_clusters = len(known_names), bare_model(runner).num_novel
    # Clusters beyond the number of classes are matched to none.
    matched_names = novel_names + ["(no class)"] * (num_clusters - len(novel_names))
    num_novel = len(matched_names)
    seen = _observe(runner)
    pile, novel, known = (np.flatnonzero(seen["split"] == number) for number in range(len(EVALUATED_SPLITS)))
    test, truth = np.concatenate([known, novel]), seen["truth"]

    shown = np.random.default_rng(0).permutation(test)[:_POINTS_ON_MAP]
    if len(shown) > 3:
        yield "tsne.png", plots.class_map(seen["features"][shown], truth[shown], known_names, novel_names)

    def matched(rows: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        """Each cluster's novel class, fitted on `rows`."""
        return match(clusters[rows], truth[rows] - num_known, num_novel)

    clusters = seen["novel"]
    as_novel = matched(novel, clusters)[clusters[novel]]
    panels = {"Novel classes": (count_pairs(truth[novel] - num_known, as_novel, num_novel), matched_names)}
    if "known" in seen:
        panels = {"Known classes": (count_pairs(truth[known], seen["known"][known], num_known), known_names)} | panels
    yield "confusion_aware.png", plots.confusions("Task-aware, test images", panels)

    if "joint" in seen:
        # Known outputs keep their classes, as in the strict figure; only clusters are matched.
        outputs = seen["joint"]
        as_class = num_known + matched(novel[outputs[novel] >= num_known], outputs - num_known)
        answers = np.concatenate([np.arange(num_known), as_class])[outputs[test]]
        counts = count_pairs(truth[test], answers, num_known + num_novel)
        panel = {"Known classes, then novel": (counts, known_names + matched_names)}
        yield "confusion_agnostic.png", plots.confusions("Task-agnostic, test images", panel, divide_at=num_known)

    sheet, best_class = {}, matched(pile, clusters)
    by_confidence = pile[np.argsort(-seen["confidence"][pile], kind="stable")]
    for cluster in range(num_clusters):
        members = by_confidence[clusters[by_confidence] == cluster]
        if len(members):
            images = dataset.__getitems__(members[:_IMAGES_PER_CLUSTER].tolist())["images"].cpu().numpy()
            sheet[f"new_{cluster:02}: {len(members)} images, matched to {matched_names[best_class[cluster]]}"] = images
    yield "clusters.png", plots.cluster_sheet(sheet, _IMAGES_PER_CLUSTER)
    yield "curves.png", plots.curves(history)


@torch.no_grad()
def _observe(runner: Runner) -> dict[str, np.ndarray]:
    """Each image's split, truth and features, and the chosen head's answers. One process sees all images."""
    model, source = bare_model(runner), runner.test_dataloader
    loader = DataLoader(source.dataset, source.batch_size, num_workers=source.num_workers, collate_fn=keep_batch)
    parts = []
    for batch in tqdm(loader, "Drawing figures", leave=False, disable=None):
        features = model(**model.data_preprocessor(batch), mode="tensor")
        known, novel, joint, head = model.predict(features)
        if novel is None:
            raise UserError("This model has no clusters to draw. Give the final.pth of the last stage.")
        part = {"split": batch["split"], "truth": batch["truth"], "features": features[0]}
        part |= {"novel": novel[head].argmax(-1), "confidence": novel[head].cpu().double().log_softmax(-1).amax(-1)}
        part |= {} if known is None else {"known": known.argmax(-1)}
        part |= {} if joint is None else {"joint": joint[head].argmax(-1)}
        parts.append({name: values.cpu() for name, values in part.items()})
    return {name: torch.cat([part[name] for part in parts]).numpy() for name in parts[0]}
