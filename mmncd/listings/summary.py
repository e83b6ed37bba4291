"""What was understood of an input, in words, so that a misreading shows before the long work starts."""

from collections import Counter

from mmncd.listings.items import Listing

MAX_CLASSES = 8  # that are named


def summary_of(listing: Listing, title: str) -> str:
    """Two lines: how it was read, and what it holds."""
    frames = [item.path for item in listing.items if item.box]
    parts = [f"{counted(len(frames), 'box')} in {counted(len(set(frames)), 'image')}"] if frames else []
    if whole := len(listing.items) - len(frames):
        parts.append(counted(whole, "whole image" if frames else "image"))
    text = f"Read {title} as {listing.kind}.\nIt has {' and '.join(parts)}"
    if not (sizes := Counter(listing.labels)):
        return f"{text}."
    named = [f"{label:.60} ({size:,})" for label, size in sizes.most_common(MAX_CLASSES)]
    more = f" and {len(sizes) - MAX_CLASSES:,} more" if len(sizes) > MAX_CLASSES else ""
    return f"{text}, of {counted(len(sizes), 'class')}: {', '.join(named)}{more}."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith(('s', 'x')) else 's'}"
