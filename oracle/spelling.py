"""Names as people type them."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


def nearest(word: str, names: Iterable[str]) -> str:
    """A hint for an error message: the name that `word` may be a slip for, or else all of them."""
    spelt = {name.lower(): name for name in names}
    if not spelt:
        return "there is none to choose from."
    close = get_close_matches(word.lower(), spelt, n=1)
    return f"did you mean {spelt[close[0]]}?" if close else f"choose from {', '.join(spelt.values())}."


def choose(word: str, names: Collection[str], what: str) -> str:
    """The name that `word` spells, whatever its letter case and the spaces around it."""
    for name in names:
        if name.lower() == word.strip().lower():
            return name
    raise ValueError(f"unknown {what} {word!r}; {nearest(word, names)}")
