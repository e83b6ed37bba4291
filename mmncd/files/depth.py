"""The one rule by which 16-bit, float and other deep values become 8 bits."""

import numpy as np

USUAL_WHITES = (1, 255, 1023, 4095, 16383, 65535)  # floats, and 8, 10, 12, 14 and 16 bits
STRAY_SHARE = 0.001  # of the values at either end, which have no say
NARROW = (0.1, 0.25)  # a range is stretched fully below the first share of white, and not at all above the second
SIGNED = (0, 0.1)  # the same, the other way round, for the share of the range that lies below zero
FEW = 16  # values, which may all be stray
SAMPLE = 1_000_000  # values


def to_8_bits(values: np.ndarray, white: float | None = None) -> np.ndarray:
    """Scale all channels alike. `white` is the highest value that the file says it can hold, if it says so.

    Every step is continuous in the image's range, so that two frames that nearly agree come out nearly alike.
    """
    if values.dtype == np.uint8 and white in (None, 255):
        return values
    low, high = _range_of(values)
    white = white or _usual_white(high, is_float=values.dtype.kind == "f")
    stretch = 0.0
    if span := high - low:
        stretch = max(np.interp(span / white, NARROW, (1, 0)), np.interp(-low / span, SIGNED, (0, 1)))
    black, white = stretch * low, white + stretch * (high - white)
    with np.errstate(over="ignore", invalid="ignore"):  # a fill value may lie beyond float32
        scaled = np.subtract(values, black, dtype=np.float32)
        scaled *= 255 / (white - black)
    return np.fmax(scaled, 0, out=scaled).clip(max=255, out=scaled).round(out=scaled).astype(np.uint8)  # NaN is 0


def with_alpha(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Join 8-bit `colour` and an alpha channel of any depth, whose highest value is opaque."""
    if alpha.dtype != np.uint8:
        alpha = np.nan_to_num(alpha.astype(np.float32), copy=False).clip(0)
        alpha = (alpha / (alpha.max() or 1) * 255).round().astype(np.uint8)
    return np.dstack([colour, alpha])


def _range_of(values: np.ndarray) -> tuple[float, float]:
    """Without stray values, and without a fill value such as -9999 or a saturated column."""
    step = int((values.size / SAMPLE) ** 0.5) + 1
    sample = values[::step, ::step].astype(float).ravel()
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        return 0, 0
    if sample.min() < 0 and sample.min() < sample.max():
        sample = sample[sample > sample.min()]
    between = sample[(sample > sample.min()) & (sample < sample.max())]
    low, high = np.quantile(between if 10 * between.size > sample.size else sample, (STRAY_SHARE, 1 - STRAY_SHARE))
    if low == high and between.size > FEW:  # a small object on an even background
        high = max(high, np.quantile(between, 1 - STRAY_SHARE, method="lower"))
    return float(low), float(high)


def _usual_white(high: float, is_float: bool) -> float:
    """The usual white whose upper half holds `high`. Between two such halves it rises evenly, so it never jumps."""
    whites = USUAL_WHITES[0 if is_float else 1 :]
    highs = [end for white in whites for end in (white / 2, white)]
    return max(float(np.interp(high, highs, np.repeat(whites, 2))), high)
