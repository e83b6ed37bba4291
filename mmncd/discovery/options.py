"""What `discover` may be asked for. This imports nothing heavy, so that a mistake is answered at once."""

from mmncd.errors import UserError

METHODS = ("prototypes", "iic", "kmeans")  # the first is the default
MAX_CLUSTERS = 1000


def check_request(method: str | None, num_new: int | None, all_new: bool, num_images: int) -> None:
    """Refuse a method or a count that cannot serve a pile of `num_images`."""
    if method is not None and method not in METHODS:
        raise UserError(f"There is no method {method}. Choose one of: {', '.join(METHODS)}.")
    if num_new is None:
        return
    least = int(all_new)
    if not least <= num_new <= MAX_CLUSTERS:
        raise UserError(
            f"--num-new must be from {least} to {MAX_CLUSTERS}, not {num_new}. Leave it out to have it estimated."
        )
    if num_new > num_images:
        raise UserError(f"The pile has too few images ({num_images}) for {num_new} new classes: lower --num-new.")
