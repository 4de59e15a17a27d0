"""What a backend was seen to do in an ambiguous corner."""

from collections.abc import Iterable, Mapping

Seen = Mapping[str, int]  # cases, by the readings that would each explain them, joined by |


def explaining(observations: Iterable[str]) -> list[str]:
    """The readings that explain every observation. If there is none, the backend disagrees with itself."""
    choices = [observation.split("|") for observation in observations]
    return [reading for reading in next(iter(choices), []) if all(reading in choice for choice in choices)]


def overall(by_subject: Mapping[str, Seen]) -> list[str]:
    return explaining(observation for seen in by_subject.values() for observation in seen)


def camps(by_subject: Mapping[str, Seen]) -> dict[str, list[str]]:
    """The subjects that take each reading. One that disagrees with itself is in several."""
    found: dict[str, list[str]] = {}
    for subject, seen in sorted(by_subject.items()):
        for readings in [agreed] if (agreed := explaining(seen)) else [observed.split("|") for observed in seen]:
            found.setdefault(" or ".join(readings), []).append(subject)
    return found
