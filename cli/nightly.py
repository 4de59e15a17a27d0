"""Run backends with a fresh seed, add to the history, and rebuild the site.

Each backend runs in a process of its own, so that a broken one is recorded and the rest go on. NAME@PYTHON runs a
backend in another interpreter. Arguments after -- go to pytest, such as -- -n 2.
Exits with 0 if nothing new was found, 1 if something was, and 3 if a backend is broken.
"""

import secrets
import subprocess
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from ..adapters.base import Adapter
from ..adapters.registry import load_adapter
from ..reports.history import UNKNOWN_VERSION
from ..reports.records import RUN_FILE, ResultsError, Run, new_run_folder, save_run
from ..reports.stored import Stored, read
from ..reports.summary import one_line
from ..suites.options import OPTIONS, options_from
from . import BROKEN
from ._shared import Parser, user_path
from .report import add_site_options, publish

# -P: the current folder may hold anything, a checkout of a backend included.
_CONVFORM = [sys.executable, "-P", "-c", "import sys; from convform.cli import main; sys.exit(main())"]


def main(arguments: Sequence[str]) -> int:
    given = _parsed(arguments)
    backends = {backend: _loaded(_split(backend)[0]) for backend in given.backend or ["onnxruntime"]}
    _refuse_slips(given, backends)
    print(f"convform nightly: depth {given.depth}, seed {given.seed}", flush=True)
    statuses = [_run(backend, adapter, given) for backend, adapter in backends.items()]
    publish(given)
    return max(statuses)


def _parsed(arguments: Sequence[str]) -> Namespace:
    parser = Parser("nightly", __doc__)
    for name in ("--backend", "--backend-option", "--python", "--op", "--known", "--one-reading", "--results"):
        parser.add_argument(name, **OPTIONS[name])
    parser.add_argument("--depth", default="nightly", help="smoke, standard or nightly (the default)")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9), metavar="N", help="default: a fresh one")
    add_site_options(parser)
    parser.add_argument("pytest", nargs="*", metavar="-- ARGUMENT", help="for pytest")
    parser.set_defaults(backend_option=[], op=[])
    return parser.parse_args(arguments)


def _refuse_slips(given: Namespace, backends: Mapping[str, Adapter | None]) -> None:
    """A slip of the keyboard is not a broken backend, and must not enter the history as one."""
    names = [_split(backend)[0] for backend, adapter in backends.items() if adapter]
    # An option that no backend takes may be meant for one that cannot be loaded.
    options = given.backend_option if all(backends.values()) else []
    changed = {"backend": names, "backend_option": options, "seed": str(given.seed), "known": given.known or "none"}
    given.depth = options_from(**vars(given) | changed).depth


def _split(backend: str) -> tuple[str, str]:
    name, at, python = backend.rpartition("@")
    return (name, python) if at and not backend.startswith("exec:") and not backend.endswith(".py") else (backend, "")


def _key(option: str) -> str:
    return option.partition("=")[0].strip().lower().replace("-", "_")


def _loaded(name: str) -> Adapter | None:
    try:
        return load_adapter(name)
    except Exception:  # its run will fail in the same way, and say why
        return None


def _run(backend: str, adapter: Adapter | None, given: Namespace) -> int:
    (name, python), results = _split(backend), user_path(given.results)
    own = [option for option in given.backend_option if adapter and _key(option) in adapter.all_options()]
    options = {"backend": name, "python": python or given.python, "known": given.known, "results": results}
    options |= {"depth": given.depth, "seed": str(given.seed)}
    command = [*_CONVFORM, "run", "-q", *(f"--{key}={value}" for key, value in options.items() if value)]
    command += [*(f"--backend-option={option}" for option in own), *(f"--op={op}" for op in given.op)]
    command += ["--one-reading"] * given.one_reading + given.pytest

    before = set(results.glob(f"*/{RUN_FILE}"))
    finished = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    name = adapter.name if adapter else name
    stored = _stored_since(before, results, name, given.seed)
    if stored and finished.returncode in (0, 1) and stored.run.complete:
        return finished.returncode

    if stored is None:
        run = Run({"name": name, "version": UNKNOWN_VERSION}, convform=version("convform"))
        run.seed, run.depth = given.seed, given.depth
        stored = Stored(run, new_run_folder(results, name) / RUN_FILE)
    stored.run.complete, stored.run.error = False, stored.run.error or _reason(finished)
    save_run(stored.run, stored.folder)
    print(f"BROKEN {one_line(name)}: {one_line(stored.run.error, 1000)}", file=sys.stderr, flush=True)
    return BROKEN


def _stored_since(before: set[Path], results: Path, name: str, seed: int) -> Stored | None:
    for path in set(results.glob(f"*/{RUN_FILE}")) - before:
        with suppress(ResultsError):  # another run may share the folder
            if (stored := read(path)).name == name and stored.run.seed == seed:
                return stored
    return None


def _reason(finished: "subprocess.CompletedProcess[str]") -> str:
    status, said = finished.returncode, finished.stderr.strip()
    if status < 0:
        return f"The run was killed by signal {-status}."
    _, marked, message = said.partition("ERROR: ")
    return one_line(message if marked else said.rpartition("\n")[2], 1000) or f"The run ended with status {status}."
