"""What `discover` was asked for. This imports nothing heavy, so that a mistake is answered at once."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mmncd.discovery.options import MAX_CLUSTERS, METHODS
from mmncd.embedding.inputs import Inputs
from mmncd.errors import UserError

if TYPE_CHECKING:
    from mmncd.discovery.fitting import Method


def method_named(name: str) -> "Method":
    from mmncd.discovery.fitting import by_kmeans, by_prototypes

    if name == "iic":
        from mmncd.engine.iic_on_features import by_iic  # only this method needs the Runner

        return by_iic
    return by_kmeans if name == "kmeans" else by_prototypes


@dataclass(frozen=True)
class Request:
    num_new: int | None
    all_new: bool
    method: str
    backbone: str
    size: int | None

    def check(self, inputs: Inputs) -> None:
        """Refuse a method or a count that cannot serve these inputs."""
        if self.method not in METHODS:
            raise UserError(f"There is no method {self.method}. Choose one of: {', '.join(METHODS)}.")
        if self.method == "iic" and not inputs.classes:
            raise UserError("IIC learns from known classes, and none is given. Give KNOWN, or leave out --method.")
        if self.num_new is None:
            return
        least, most = int(self.all_new or not inputs.classes), len(inputs.unlabelled)
        if not least <= self.num_new <= MAX_CLUSTERS:
            raise UserError(
                f"--num-new must be from {least} to {MAX_CLUSTERS}, not {self.num_new}. "
                "Leave it out to have it estimated."
            )
        if self.num_new > most:
            raise UserError(f"The pile has too few images ({most}) for {self.num_new} new classes: lower --num-new.")
