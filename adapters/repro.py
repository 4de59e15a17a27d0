"""A script that shows a fault without convform: the case's own translation, driver and comparison, in one file."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from math import ceil
from pathlib import Path
from textwrap import indent
from typing import Any

import numpy as np

from ..oracle.expectation import Expectation, Expected
from .base import GUEST, Adapter
from .process import ENVIRONMENT
from .script import literal

_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]+) import (?:\([^)]*\)|.*)\n", re.MULTILINE)
_NEIGHBOUR_TEXT = re.compile(r'Path\(__file__\)\.with_name\("([\w.]+)"\)\.read_text\(\)')
_MOST_READINGS = 64
_FUTURE = "from __future__ import annotations\n"  # allowed only at the top


def repro_script(adapter: Adapter, expectation: Expectation, notes: str) -> str:
    """`notes` become the opening comment; they may hold any text."""
    problem = expectation.problem
    request = adapter.request(problem, adapter.translate(problem))
    readings, may_refuse = accepted_readings(expectation)
    accepted = dict.fromkeys(_data(expected or None) for expected in readings)
    seconds = ceil(adapter.seconds_for(problem))
    comment = "".join(f"# {_printable(line)}".rstrip() + "\n" for line in notes.splitlines())
    sources = _code(adapter.driver)
    return "\n".join(
        [
            '"""Exits with 1 while the fault is there, with 0 once it is gone, and with 2 if it cannot tell."""\n',
            *([_FUTURE] if _FUTURE in sources else []),
            comment,
            "import os\nimport sys\n",
            "# An error in this script, or a missing backend, must not look like the fault.",
            "sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))\n",
            "import numpy as np\n",
            'inf, nan = float("inf"), float("nan")',
            f"os.environ.update({ {**ENVIRONMENT, **adapter.environment}!r})\n",
            "REQUEST = {",
            *(f"    {key!r}: {_data(value)}," for key, value in request.items()),
            "}\n",
            "# One entry for each reading that the backend may take; None accepts anything.",
            "ACCEPTED = [",
            *(f"    {entry}," for entry in accepted),
            "]\n",
            sources.replace(_FUTURE, ""),
            'if __name__ == "__main__":',
            f"    sys.exit(reproduce(REQUEST, ACCEPTED, may_refuse={may_refuse}, seconds={seconds}))\n",
        ]
    )


def accepted_readings(expectation: Expectation) -> tuple[list[Sequence[Expected]], bool]:
    """The results of each reading, where none accepts anything, and whether an error is right too."""
    alternatives = list(islice(expectation, _MOST_READINGS))
    results: list[Sequence[Expected]] = [item.expected for item in alternatives if item.expected or item.undecided]
    return results, any(item.refusal for item in alternatives)


def _code(driver: Path) -> str:
    inlined: set[Path] = set()
    harness = "\n".join(_sources(GUEST / "reproduce.py", inlined))
    if driver.parent != GUEST:  # it shares no code with the harness, but may well share a name
        harness = f"def _harness():\n{indent(harness, '    ')}    return reproduce\n\n\nreproduce = _harness()\n\n"
    return "\n".join([harness, *_sources(driver, inlined)])


def _sources(path: Path, inlined: set[Path]) -> Iterator[str]:
    """The file's text after that of the files that it imports relatively, each once. Texts that it reads go inline."""
    if path not in inlined:
        inlined.add(path)
        text = path.read_text(encoding="utf-8-sig")
        for dots, module in _RELATIVE_IMPORT.findall(text):
            yield from _sources(path.parents[len(dots) - 1].joinpath(*module.split(".")).with_suffix(".py"), inlined)
        text = _RELATIVE_IMPORT.sub("", text)
        text = _NEIGHBOUR_TEXT.sub(lambda name: _data(path.with_name(name[1]).read_text(encoding="utf-8")), text)
        yield f"# {'-' * 20} {_printable(path.name)}\n" + text + "\n"


def _data(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.names:
            return f"{_data(value.view(f'u{value.itemsize}'))}.view({value.dtype.descr})"
        return f"np.array({value.ravel().tolist()!r}, {str(value.dtype)!r}).reshape({value.shape})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_data(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_data, value)) + "]"
    if isinstance(value, str) and "\n" in value:
        return "(\n" + "".join(f"        {line!r}\n" for line in value.splitlines(keepends=True)) + "    )"
    return repr(value) if isinstance(value, str) else literal(value)  # here even a Name is text


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)
