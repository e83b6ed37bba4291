"""Whether two ways to take a step agree as closely as rounding allows."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

Outcome = dict[str, dict[str, Tensor]]  # by kind, such as "losses" or "gradients", and then by name

_MARGIN = 4  # one rounding of the weights stands for the several that a step makes in each layer


def outcome_of(**kinds: Iterable[tuple[str, Tensor | None]]) -> Outcome:
    """Copies on the host. An overflow counts as 0, so that two steps which both overflow agree."""
    return {
        kind: {
            name: value.detach().to("cpu", torch.float32).nan_to_num(0, 0, 0)
            for name, value in values
            if value is not None
        }
        for kind, values in kinds.items()
    }


def disagreement(found: Outcome, expected: Outcome, rounding: float, shaken: Outcome | None = None) -> str | None:
    """The first kind in which `found` is too far from `expected`, if any.

    Args:
        rounding: The relative error of one operation.
        shaken: What the expected step gives once its weights are off by that much. A network magnifies errors, by a
            factor that no constant could foretell.
    """
    for kind, values in expected.items():
        whole = sum(float(value.norm()) ** 2 for value in values.values()) ** 0.5
        for name in values | found[kind]:
            magnified = _distance(shaken[kind], values, name) if shaken else 0
            # A gradient that cancels to 0, as of a bias before BatchNorm, keeps the errors of its larger terms.
            allowed = _MARGIN * magnified + rounding * (8 * _distance({}, values, name) + whole)
            if _distance(found[kind], values, name) > allowed:
                return kind
    return None


def _distance(one: Mapping[str, Tensor], other: Mapping[str, Tensor], name: str) -> float:
    nothing = torch.zeros(())
    return float((one.get(name, nothing) - other.get(name, nothing)).norm())
