"""What a fit is asked for, and what it finds. This imports nothing heavy, so that a mistake is answered at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mmncd.discovery.options import MAX_CLUSTERS, METHODS, TUNING_METHODS
from mmncd.errors import UserError

DEFAULT_BACKBONE = "facebook/dinov2-small"


@dataclass(frozen=True)
class Settings:
    all_new: bool = False
    method: str = METHODS[0]
    backbone: str = DEFAULT_BACKBONE
    size: int | None = None
    fingerprint: str = ""  # of the backbone's weights and preprocessing, which names its features
    num_new_estimated: bool = True  # otherwise a person chose the number of new classes, and it stays
    frozen: str = ""  # if the backbone has been tuned: the fingerprint that it had before

    @property
    def is_tuned(self) -> bool:
        return bool(self.frozen)

    def untuned(self, method: str = METHODS[0]) -> "Settings":
        """With the frozen network, and this method."""
        return replace(self, method=method, fingerprint=self.frozen or self.fingerprint, frozen="")

    def with_network_of(self, other: "Settings") -> "Settings":
        return replace(self, method=other.method, fingerprint=other.fingerprint, frozen=other.frozen)

    def for_more_photos(self) -> "Settings":
        """What a person said of the first pile need not hold for more."""
        return replace(self, all_new=False, num_new_estimated=True)

    def check(self, num_new: int | None, has_known: bool, pile_size: int) -> None:
        """Refuse a method or a count that cannot serve such inputs."""
        if self.method not in METHODS:
            raise UserError(f"There is no method {self.method}. Choose one of: {', '.join(METHODS)}.")
        if self.method in TUNING_METHODS and not has_known:
            raise UserError("Tuning learns from known classes, and there is none. Give KNOWN, or leave out --method.")
        if num_new is None:
            return
        if not (least := int(self.all_new or not has_known)) <= num_new <= MAX_CLUSTERS:
            raise UserError(
                f"--num-new must be from {least} to {MAX_CLUSTERS}, not {num_new}. Leave it out to have it estimated."
            )
        if num_new > pile_size:
            raise UserError(f"The pile has too few images ({pile_size}) for {num_new} new classes: lower --num-new.")


@dataclass(frozen=True)
class Findings:
    run: str = ""  # changes whenever labels come to mean other photos
    self_check: float | None = None
    num_new_range: Sequence[int] = (0, 0)
    warnings: Sequence[str] = ()
    nearest_known: Sequence[tuple[int, int]] = ()  # a new class, and the known one most like it
    usual_similarity: Sequence[tuple[int, float]] = ()  # a class, and the cosine at which its members lie to it
