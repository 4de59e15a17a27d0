"""The runs of a results folder: read with every type checked, and thinned when only history needs them."""

import shutil
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, is_dataclass, replace
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from ..oracle.rules import DIALECTS
from .records import RUN_FILE, Finding, ResultsError, Run, load_run, save_run
from .standing import GRADIENT, Shares, standing

_NOT_NARROWING = ("known", "one_reading")
_NOT_BEHAVIOUR = ("time_limit", "memory_limit")
_FINDING_FILES = ("repro.py", "model.onnx", "test_data_set_0/*.pb")
Check = Callable[[Any], bool]


@dataclass(eq=False)
class Stored:
    run: Run
    folder: Path
    is_thin_on_disk: bool = False

    @cached_property
    def started(self) -> datetime:
        time = datetime.fromisoformat(self.run.started)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)

    @property
    def name(self) -> str:
        return str(self.run.backend["name"])

    @property
    def version(self) -> str:
        return str(self.run.backend["version"])

    @property
    def settings(self) -> dict[str, str]:
        """The options that can change a verdict."""
        options = self.run.backend.get("options", {}) | {"one_reading": "one_reading" in self.run.selection}
        return {name: str(value).lower() for name, value in options.items() if name not in _NOT_BEHAVIOUR}

    @cached_property
    def standing(self) -> Shares | None:
        return standing(self.run) if is_full(self.run) else None

    def files_of(self, finding: Finding) -> dict[str, Path]:
        """The finding's files by name. A run.json cannot point outside its own folder."""
        if not finding.files or not finding.files.isprintable():
            return {}
        root, folder = self.folder.resolve(), self.folder / finding.files
        try:
            paths = [path for pattern in _FINDING_FILES for path in sorted(folder.glob(pattern)) if path.is_file()]
        except OSError:
            return {}
        return {path.relative_to(folder).as_posix(): path for path in paths if path.resolve().is_relative_to(root)}


def dialect_of(run: Run) -> str:
    return str(run.backend.get("dialect", "onnx"))


def narrowing(run: Run) -> dict[str, Any]:
    """The options that made the run ask less than everything."""
    return {name: value for name, value in run.selection.items() if name not in _NOT_NARROWING}


def is_full(run: Run) -> bool:
    return run.complete and not run.error and bool(run.outcomes) and not narrowing(run)


def scope(run: Run) -> str:
    """Why the run is not a full one; empty if it is."""
    chosen = [
        "given cases" if name == "case" else f"{name} {', '.join(map(str, value)) if type(value) is list else value}"
        for name, value in narrowing(run).items()
    ]
    ending = "broken" if run.error else "incomplete" if not run.complete else "" if run.outcomes else "nothing judged"
    return "; ".join(filter(None, [ending, *(f"only {text}" for text in chosen)]))


def read(path: Path, *, thin: bool = False) -> Stored:
    """`path` is a run.json or its folder. Raises ResultsError."""
    file = path / RUN_FILE if path.is_dir() else path
    try:
        run = load_run(file)
        kept = thinned(run) if thin else run
        stored = Stored(kept, file.parent, thin and kept == run)
        _require_sound(stored)
    except ResultsError:
        raise
    except (ValueError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise ResultsError(f"{file} is damaged ({error}).") from None
    return stored


def read_all(path: Path, *, thin: bool = False) -> tuple[list[Stored], list[str]]:
    """The run at `path` or those in the folders under it, oldest first, and what is wrong with the unreadable ones."""
    if not path.is_dir() or (path / RUN_FILE).exists():
        return [read(path, thin=thin)], []
    runs, problems = [], []
    for file in sorted(path.glob(f"*/{RUN_FILE}")):
        try:
            runs.append(read(file, thin=thin))
        except ResultsError as error:
            problems.append(str(error))
    if not runs and not problems:
        raise ResultsError(f"{path} holds no run; make one with convform run.")
    return sorted(runs, key=lambda stored: (stored.started, is_full(stored.run))), problems


def thinned(run: Run, whole: Collection[str] = ()) -> Run:
    """What trends and the identity of findings need. The findings with ids in `whole` lose nothing."""
    seen = {finding.case for finding in run.findings}
    return replace(
        run,
        findings=[finding if finding.id in whole else _identifying(finding) for finding in run.findings],
        outcomes={
            subject: {level: levels[level] for level in ("all", GRADIENT) if level in levels}
            for subject, levels in run.outcomes.items()
        },
        replayed={name: replay for name, replay in run.replayed.items() if replay.get("case") not in seen},
        unsupported={},
        readings={},
        precision={},
        coverage={},
    )


def thin_on_disk(folder: Path, whole: Collection[str]) -> None:
    stored = read(folder)
    thin = thinned(stored.run, whole)
    if thin != stored.run:
        save_run(thin, folder)
    kept = {Path(finding.files).name for finding in thin.findings if finding.files}
    if not (folder / "findings").is_symlink():
        for path in (folder / "findings").glob("*"):
            if path.name not in kept:
                shutil.rmtree(path, ignore_errors=True)


def _identifying(finding: Finding) -> Finding:
    return Finding(
        *(finding.id, finding.ops, finding.kind, finding.case),
        known=finding.known,
        detail=finding.detail if finding.kind == "refused" else "",
        misreading=finding.misreading,
        witness=finding.witness,
        needs=finding.needs,
        count=finding.count,
    )


def _require_sound(stored: Stored) -> None:
    run = stored.run
    if wrong := next(_wrong_fields(run), None):
        raise ValueError(f"{wrong} has a value of the wrong type")
    if not all(isinstance(run.backend[key], str) for key in ("name", "version")):
        raise ValueError("the backend's name and version must be text")
    if dialect_of(run) not in DIALECTS or not isinstance(run.backend.get("options", {}), dict):
        raise ValueError("the backend's dialect or options are not valid")
    if not all("all" in levels for levels in run.outcomes.values()):
        raise ValueError("an operator's outcomes have no total")
    if not all(replay.keys() >= {"case", "outcome"} for replay in run.replayed.values()):
        raise ValueError("a replay has no case or no outcome")
    stored.started  # noqa: B018 (it raises if that is no date)


def _wrong_fields(record: Any) -> Iterator[str]:
    values = vars(record)
    return (name for name, check in _field_checks(record.__class__) if not check(values[name]))


@cache
def _field_checks(cls: type) -> list[tuple[str, Check]]:
    return [(name, _check(hint)) for name, hint in get_type_hints(cls).items()]


def _check(hint: Any) -> Check:
    """A test of whether a value has the type `hint`. Every number in a run is at least 0, and not absurdly large."""
    origin, parts = get_origin(hint), [_check(part) for part in get_args(hint)]
    if origin is UnionType:
        return lambda value: parts[0](value) or parts[-1](value)
    if origin is list:
        return lambda value: type(value) is list and all(map(parts[0], value))
    if origin is dict:
        return lambda value: type(value) is dict and all(map(parts[1], value.values()))
    if hint in (int, float):
        return lambda value: type(value) in (int, hint) and 0 <= value < 2**63
    if is_dataclass(hint):
        return lambda value: type(value) is hint and not any(_wrong_fields(value))
    return lambda value: hint is Any or type(value) is hint
