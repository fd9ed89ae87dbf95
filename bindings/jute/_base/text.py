"""Formats names and sizes for people to read."""


def printable(text: str) -> str:
    """Returns `text` on one line, with escapes for the characters that a terminal or a parser would act on."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def in_units(size: int) -> str:
    """Formats a number of bytes, as "1.5 MiB"."""
    power = min(max(size.bit_length() - 1, 0) // 10, 4)
    return f"{size / 1024**power:.1f} {' KMGT'[power]}iB" if power else f"{size} B"
