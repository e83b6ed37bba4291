"""Class names as people type them."""

import unicodedata


def plain(name: str) -> str:
    """With é as one character, and single ordinary spaces."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def same_name(name: str) -> str:
    """Equal for names that a person would read as one."""
    return plain(name).casefold()
