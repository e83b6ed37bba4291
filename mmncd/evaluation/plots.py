"""Drawing. Each figure grows with the number of classes, so that its text keeps one size."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from PIL import Image
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a class may be named $5
    "figure.constrained_layout.use": True,
    "figure.dpi": 120,
    "font.size": 9,
    "pdf.fonttype": 42,  # TrueType, since publishers refuse Matplotlib's default of Type 3
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MOST_NAMES = 120  # more classes than this go without their names
_PALETTE = np.concatenate([colormaps["tab10"](range(10)), colormaps["tab20b"](range(0, 20, 2))])


def class_map(features: np.ndarray, truth: np.ndarray, known: Sequence[str], novel: Sequence[str]) -> Figure:
    """One t-SNE map, twice: with the known classes in colour, and with the novel ones."""
    points = TSNE(perplexity=min(30, len(features) // 3), init="random", random_state=0).fit_transform(
        normalize(features)
    )
    side = 5.5 + min(max(len(known), len(novel)), _MOST_NAMES) / 16
    figure = Figure((2 * side, side))
    figure.suptitle("t-SNE of the test images' features, coloured by true class")
    groups = (("Known classes", 0, known), ("Novel classes", len(known), novel))
    for axes, (title, first, names) in zip(figure.subplots(1, 2), groups, strict=True):
        inside = (truth >= first) & (truth < first + len(names))
        axes.scatter(*points[~inside].T, s=6, color="0.88", linewidths=0)
        axes.scatter(*points[inside].T, s=8, c=_PALETTE[(truth[inside] - first) % len(_PALETTE)], linewidths=0)
        axes.set(title=title, xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="0.8")
        if len(names) <= _MOST_NAMES:
            members = {name: points[truth == first + number] for number, name in enumerate(names)}
            _name_clouds(axes, members, unit=float(np.ptp(points, axis=0).max()) / side)
    return figure


def _name_clouds(axes: Axes, clouds: Mapping[str, np.ndarray], unit: float) -> None:
    """Put each name where its cloud is densest, moved up or down off the names before it. `unit` is an inch."""
    placed: list[tuple[float, float, float]] = []
    line = 0.15 * unit
    for name, points in clouds.items():
        if not len(points):
            continue
        near = np.linalg.norm(points[:, None] - points, axis=-1) < unit / 2
        x, y = np.median(points[near[near.sum(1).argmax()]], axis=0)
        half_width = 0.04 * unit * len(name)
        neighbours = [other_y for other_x, other_y, other in placed if abs(x - other_x) < half_width + other]
        heights = (y + line * step / 2 for step in sorted(range(-20, 21), key=abs))
        y = next((height for height in heights if all(abs(height - other) >= line for other in neighbours)), y)
        placed.append((x, y, half_width))
        axes.text(x, y, name, ha="center", va="center", path_effects=[withStroke(linewidth=2.5, foreground="white")])


def confusions(title: str, panels: Mapping[str, tuple[np.ndarray, Sequence[str]]], divide_at: int = 0) -> Figure:
    """Tables of counts [true class, answer] with their class names, as shares of each true class."""
    sides = [min(max(0.135 * len(names), 4.2), 0.135 * _MOST_NAMES) for _, names in panels.values()]
    figure = Figure((sum(sides) + 1.4 * len(sides) + 0.8, max(sides) + 1.7))
    figure.suptitle(title)
    all_axes = figure.subplots(1, len(panels), width_ratios=sides, squeeze=False)[0]
    for axes, (name, (counts, names)) in zip(all_axes, panels.items(), strict=True):
        shares = 100 * counts / counts.sum(1, keepdims=True).clip(min=1)
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="nearest")
        axes.set(title=name, xlabel="answer, after matching", ylabel="true class")
        if len(names) <= _MOST_NAMES:
            axes.set_xticks(range(len(names)), names, rotation=90, fontsize=8)
            axes.set_yticks(range(len(names)), names, fontsize=8)
        if len(names) <= 12:
            for row, column in np.argwhere(shares >= 0.5):
                share = shares[row, column]
                axes.text(column, row, f"{share:.0f}", ha="center", va="center", color="w" if share > 50 else "k")
        if divide_at:
            axes.axhline(divide_at - 0.5, color="tab:orange", linewidth=1)
            axes.axvline(divide_at - 0.5, color="tab:orange", linewidth=1)
    figure.colorbar(image, ax=all_axes, shrink=min(3 / max(sides), 0.7), label="% of the true class")
    return figure


def cluster_sheet(clusters: Mapping[str, np.ndarray], per_cluster: int) -> Figure:
    """One titled strip for each cluster's images, uint8 [image, 3, side, side]."""
    shown = dict(list(clusters.items())[:_MOST_NAMES])
    columns = math.ceil(math.sqrt(len(shown) / 7))
    rows = math.ceil(len(shown) / columns)
    figure = Figure((5.2 * columns, 0.8 * rows + 0.4))
    part = f" (the first {len(shown)} of {len(clusters)})" if len(shown) < len(clusters) else ""
    figure.suptitle(f"The most confident images of each cluster{part}")
    cells = figure.subplots(rows, columns, squeeze=False).T.flatten()
    for axes in cells:
        axes.set_axis_off()
    for axes, (title, images) in zip(cells, shown.items(), strict=False):
        strip = Image.new("RGB", (66 * per_cluster, 64), "white")
        for place, pixels in enumerate(images):
            strip.paste(Image.fromarray(pixels.transpose(1, 2, 0)).resize((64, 64)), (66 * place, 0))
        axes.imshow(strip)
        axes.set_title(title, loc="left", fontsize=9, pad=3)
    return figure


def photo_sheet(title: str, photos: Sequence[np.ndarray], captions: Sequence[str], columns: int = 6) -> Figure:
    rows = max(math.ceil(len(photos) / columns), 1)
    figure = Figure((1.8 * columns, 2.1 * rows + 0.4))
    figure.suptitle(title if photos else f"{title}: there are none")
    for place, (photo, caption) in enumerate(zip(photos, captions, strict=True), 1):
        (axes := figure.add_subplot(rows, columns, place)).imshow(photo)
        axes.set_title(caption, fontsize=8)
        axes.set_axis_off()
    return figure


def curves(history: Sequence[Mapping[str, float]]) -> Figure:
    """Each epoch's mean losses, and the accuracies of those epochs that were evaluated."""
    keys = dict.fromkeys(key for epoch in history for key in epoch)
    groups = {
        "Training losses": [key for key in keys if key.startswith("loss")],
        "Accuracy (%), which never steers training": [key for key in keys if key.endswith("/acc")],
    }
    figure = Figure((11, 4))
    for axes, (title, names) in zip(figure.subplots(1, 2), groups.items(), strict=True):
        for name in names:
            epochs, values = zip(
                *((n, epoch[name]) for n, epoch in enumerate(history, 1) if name in epoch), strict=True
            )
            axes.plot(epochs, values, marker="." if len(epochs) < 30 else "", label=name.removesuffix("/acc"))
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
        if names:  # a model that trains nothing has no losses
            axes.legend(frameon=False)
    return figure
