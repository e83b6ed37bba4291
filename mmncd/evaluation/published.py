"""Published figures, under the `method` and `benchmark` names that configs carry.

Those of the disjoint setting are from the poster of Li et al., CVPR 2023.
"""

from typing import Any

BENCHMARKS = ("CIFAR10", "CIFAR100-20", "CIFAR100-50", "ImageNet")

# Task-aware ACC on the unlabelled training images. ImageNet is the mean of its subsets A, B and C.
_AWARE = {
    "k-means": (72.5, 56.3, 28.3, 71.9),
    "KCL": (72.3, 42.1, None, 73.8),
    "MCL": (70.9, 21.5, None, 74.4),
    "DTC": (88.7, 67.3, 35.9, 78.3),
    "RS": (90.4, 73.2, 39.2, 82.5),
    "RS+": (91.7, 75.2, 44.1, 82.5),
    "OpenMix": (95.3, None, None, 85.7),
    "NCL": (93.4, 86.6, None, 90.7),
    "Joint": (93.4, 76.4, None, 86.7),
    "UNO v1": (96.1, 85.0, 52.9, 90.6),
    "UNO v2": (93.3, 90.5, 62.3, 90.7),
    "DualRank": (91.6, 75.3, None, 88.9),
    "ComEx": (93.6, 85.7, 53.4, 90.9),
    "rKD": (None, 91.2, 65.3),  # from the table in the authors' repository
    "IIC": (99.1, 92.4, 65.8, 91.9),
}
# The same with NMI and ARI, from the ablation study.
ABLATIONS = {
    "UNO v2": ((93.25, 0.8717, 0.8565), (90.54, 0.8475, 0.8123), (62.27, 0.6781, 0.4688)),
    "UNO v2 + intra-class MSE": ((93.11,), (90.96,), (62.47,)),
    "UNO v2 + intra-class sKLD": ((93.60, 0.8753, 0.8624), (91.13, 0.8506, 0.8193), (63.35, 0.6800, 0.4729)),
    "UNO v2 + inter-class sKLD": ((99.07, 0.9644, 0.9770), (92.17, 0.8695, 0.8448), (64.31, 0.7046, 0.5102)),
    "IIC": ((99.11, 0.9657, 0.9780), (92.48, 0.8727, 0.8508), (65.85, 0.7106, 0.5238)),
}
# Task-agnostic accuracy on the known, the novel and all test images.
_AGNOSTIC = {
    "KCL": ((79.4, 60.1, 69.8), (23.4, 29.4, 24.6)),
    "MCL": ((81.4, 64.8, 73.1), (18.2, 18.0, 18.2)),
    "DTC": ((58.7, 78.6, 68.7), (47.6, 49.1, 47.9), (30.2, 34.7, 32.5)),
    "RS+": ((90.6, 88.8, 89.7), (71.2, 56.8, 68.3), (69.7, 40.9, 55.3)),
    "UNO v1": ((93.5, 93.3, 93.4), (73.2, 73.1, 73.2), (71.5, 50.7, 61.1)),
    "ComEx": ((95.0, 92.6, 93.8), (75.2, 77.3, 75.6), (75.3, 53.5, 64.4)),
    "IIC": ((96.0, 97.2, 96.6), (75.9, 78.4, 77.2), (75.1, 61.0, 68.1)),
}
# All, Old and New from DINO's ViT-B/16, in the order of `_GENERALISED_BENCHMARKS`. GCD's, and SimGCD's on Pets, are
# from Liu et al. (HypCD, CVPR 2025). The rest are from the methods' own READMEs; SelEx's are the corrected ones.
_GENERALISED_BENCHMARKS = ("CIFAR10", "CIFAR100-20", "CUB", "Cars", "Aircraft", "Pets")
_GENERALISED = {
    "GCD": (
        (91.5, 97.9, 88.2),
        (73.0, 76.2, 66.5),
        (51.3, 56.6, 48.7),
        (39.0, 57.6, 29.9),
        (45.0, 41.1, 46.9),
        (80.2, 85.1, 77.6),
    ),
    "SimGCD": (
        (97.1, 95.1, 98.1),
        (80.1, 81.2, 77.8),
        (60.3, 65.6, 57.7),
        (53.8, 71.9, 45.0),
        (54.2, 59.1, 51.8),
        (91.7, 83.6, 96.0),
    ),
    "SelEx": (
        (96.5, 96.6, 96.5),
        (81.9, 82.9, 79.9),
        (71.7, 75.0, 70.0),
        (58.9, 77.9, 49.7),
        (58.6, 67.0, 54.4),
        (92.4, 91.5, 92.9),
    ),
}
GENERALISED_KEYS = tuple(f"generalised/{name}/acc" for name in ("all", "old", "new"))
AWARE_KEYS = tuple(f"aware/unlabelled_train/{name}" for name in ("acc", "nmi", "ari"))
AGNOSTIC_KEYS = tuple(f"agnostic/{split}_test/acc" for split in ("known", "novel", "all"))


def published(method: str, benchmark: str, ablation: bool = False) -> dict[str, float]:
    """Figures by their keys in metrics.json. A variant, as in "IIC (fast)" or "ImageNet (A)", gets its parent's.

    The poster gives two ACCs for UNO v2 and IIC; `ablation` prefers that of the ablation study.
    """
    method, benchmark = parent_name(method), parent_name(benchmark)
    if method in _GENERALISED:
        triples = dict(zip(_GENERALISED_BENCHMARKS, _GENERALISED[method], strict=True))
        return dict(zip(GENERALISED_KEYS, triples.get(benchmark, ()), strict=False))

    def cell(table: dict[str, Any], default: Any) -> Any:
        return dict(zip(BENCHMARKS, table.get(method, ()), strict=False)).get(benchmark, default)

    figures = dict(zip(AWARE_KEYS, cell(ABLATIONS, ()), strict=False))
    if (acc := cell(_AWARE, None)) and not (ablation and figures):
        figures[AWARE_KEYS[0]] = acc
    return figures | dict(zip(AGNOSTIC_KEYS, cell(_AGNOSTIC, ()), strict=False))


def parent_name(name: str) -> str:
    return name.partition(" (")[0]
