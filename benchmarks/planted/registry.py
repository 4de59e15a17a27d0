"""Faults and legal variants by name. A class `TwoWords` is registered as `two-words`."""

import os
import re
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, ClassVar, Literal, TypeVar
from unittest.mock import patch

from .correct import Correct
from .correct.graph import Array, Node
from .witness import Witness

Category = Literal["geometry", "values", "dtypes", "precision", "fast paths", "fusion", "state", "gradients"]


class Fault(Correct):
    """Base of every fault. Its overrides apply only to nodes of the operators that it names."""

    category: ClassVar[Category]
    ops: ClassVar[tuple[str, ...]]
    witness: ClassVar[Witness]

    def execute(self, node: Node, args: list[Any]) -> tuple[Array, ...]:
        if node.op in self.ops:
            return super().execute(node, args)
        return Correct(self.graph).execute(node, args)

    def abort(self) -> None:
        """Take the process down, without leaving a core file."""
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.abort()

    def hang(self) -> None:
        """Outlast any time limit, but not for ever, in case the process is orphaned."""
        time.sleep(3600)


@contextmanager
def defused() -> Iterator[None]:
    """Make `Fault.abort` and `Fault.hang` raise ValueError, so that any fault can run in this process."""
    error = ValueError("the fault would have aborted or hung")
    with patch.object(Fault, "abort", side_effect=error), patch.object(Fault, "hang", side_effect=error):
        yield


@dataclass(frozen=True)
class Variant:
    implementation: type[Correct]
    witness: Witness | None
    """For a reading: a case in the corner that it reads differently."""
    declares: str | None
    """The arithmetic that must be declared for it to be legal, if any."""


_FAULTS: dict[str, type[Fault]] = {}
_VARIANTS: dict[str, Variant] = {}
_F = TypeVar("_F", bound=type[Fault])
_C = TypeVar("_C", bound=type[Correct])


def fault(category: Category, ops: str, witness: Witness) -> Callable[[_F], _F]:
    """Register a fault. `ops` names the operators that it touches, separated by spaces."""

    def register(cls: _F) -> _F:
        cls.category, cls.ops, cls.witness = category, tuple(ops.split()), witness
        _FAULTS[_new_name(cls)] = cls
        return cls

    return register


def legal(witness: Witness | None = None, *, declares: str | None = None) -> Callable[[_C], _C]:
    """Register a variant that must never be blamed."""

    def register(cls: _C) -> _C:
        _VARIANTS[_new_name(cls)] = Variant(cls, witness, declares)
        return cls

    return register


def all_faults() -> dict[str, type[Fault]]:
    _import_all("faults")
    return dict(_FAULTS)


def all_variants() -> dict[str, Variant]:
    _import_all("legal")
    return dict(_VARIANTS)


def _new_name(cls: type) -> str:
    name = re.sub(r"(?<!^)(?=[A-Z])", "-", cls.__name__).lower()
    if name in _FAULTS or name in _VARIANTS:
        raise ValueError(f"{name} is registered twice")
    return name


def _import_all(folder: str) -> None:
    package = import_module(f".{folder}", __package__)
    for module in iter_modules(package.__path__):
        import_module(f".{module.name}", package.__name__)
