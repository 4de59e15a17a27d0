"""The command line of a run."""

import os
import secrets
from argparse import Namespace
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ..adapters.base import Adapter
from ..adapters.registry import load_adapters
from ..oracle.case import Case
from ..oracle.errors import UserError
from ..oracle.notation import parse_case
from ..oracle.operators import OPERATORS
from ..oracle.problem import Problem
from ..oracle.spelling import choose
from ..reports.known import KnownIssue, load_known_issues
from ..reports.records import Finding, earlier_runs
from .search.chunks import DEPTHS

SUITES = Path(__file__).parent
RUNS_REMEMBERED = 10
OPTIONS: dict[str, dict[str, Any]] = {
    "--backend": {
        "action": "append",
        "metavar": "NAME",
        "help": "a backend's name, onnx:MODULE, exec:COMMAND or path/to/adapter.py; repeatable (default: onnxruntime)",
    },
    "--backend-option": {"action": "append", "metavar": "KEY=VALUE", "help": "an option for the adapter; repeatable"},
    "--python": {"metavar": "PATH", "help": "run the backend in this interpreter, which needs only NumPy besides"},
    "--op": {"action": "append", "metavar": "NAME", "help": "only cases that contain this operator; repeatable"},
    "--depth": {"default": "standard", "metavar": "DEPTH", "help": "smoke, standard (the default) or nightly"},
    "--seed": {
        "metavar": "N",
        "help": "the same seed gives the same cases (default: 0, and a fresh one at nightly depth)",
    },
    "--known": {"metavar": "PATH|none", "help": "known issues (default: those shipped with the adapter)"},
    "--one-reading": {"action": "store_true", "help": "in ambiguous corners accept only the default reading"},
    "--results": {"default": "results", "metavar": "DIR", "help": "where runs are stored (default: results)"},
    "--case": {"action": "append", "metavar": "CASE", "help": "run this case in place of the suites; repeatable"},
    "--shard": {"default": "1/1", "metavar": "I/N", "help": "run only the I-th of N parts"},
}


@dataclass(frozen=True)
class Options:
    adapters: list[Adapter]
    known: dict[str, list[KnownIssue]]  # by backend, whatever their version ranges
    earlier: dict[str, list[Finding]]  # by backend, those of its last runs in `results`
    python: str | None
    ops: list[str]
    depth: str
    seed: int
    one_reading: bool
    results: Path
    cases: list[Case]
    shard: tuple[int, int]

    def known_for(self, backend: str, description: dict[str, Any]) -> list[KnownIssue]:
        return [issue for issue in self.known[backend] if issue.applies_to(backend, str(description["version"]))]

    def selects(self, ops: tuple[str, ...]) -> bool:
        return not self.ops or any(op in self.ops for op in ops)


def options_from(**given: Any) -> Options:
    """The options of a run, from those that a command has parsed. The others keep their defaults."""
    usual = {name[2:].replace("-", "_"): settings.get("default") for name, settings in OPTIONS.items()}
    return read_options(Namespace(**usual | given))


def read_options(given: Namespace) -> Options:
    if given.seed is None:  # stored back, because xdist hands these options to its workers
        given.seed = str(secrets.randbelow(10**9) if given.depth.strip().lower() == "nightly" else 0)
    try:
        adapters = load_adapters(given.backend or ["onnxruntime"], given.backend_option or [])
        cases = [parse_case(text) for text in given.case or []]
        for case in cases:
            Problem(case).require_affordable()
        results = Path(given.results).expanduser()
        return Options(
            adapters=adapters,
            known={adapter.name: _known_issues(adapter, given.known) for adapter in adapters},
            earlier={adapter.name: _earlier_findings(results, adapter.name) for adapter in adapters},
            python=given.python and os.path.expanduser(given.python),
            ops=[choose(op, OPERATORS, "operator") for names in given.op or [] for op in names.split(",")],
            depth=choose(given.depth, DEPTHS, "depth"),
            seed=_seed(given.seed),
            one_reading=given.one_reading,
            results=results,
            cases=cases,
            shard=_shard(given.shard),
        )
    except ValueError as error:
        raise UserError(str(error)) from None


def _known_issues(adapter: Adapter, given: str | None) -> list[KnownIssue]:
    path = adapter.known_issues if given is None else None if given.lower() == "none" else Path(given).expanduser()
    return [] if path is None else load_known_issues(path)


def _earlier_findings(results: Path, backend: str) -> list[Finding]:
    runs = list(islice((run for run in earlier_runs(results, backend) if run.findings), RUNS_REMEMBERED))
    return list({finding.id: finding for run in reversed(runs) for finding in run.findings}.values())


def _seed(text: str) -> int:
    if not text.strip().isdecimal():
        raise ValueError(f"--seed must be a whole number from 0 up, not {text!r}.")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    index, _, count = (part.strip() for part in text.partition("/"))
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise ValueError(f"--shard must be I/N with I from 1 to N, such as 2/4, not {text!r}.")
    return int(index), int(count)
