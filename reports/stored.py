"""The runs of a results folder: how much each one asked, its files, and the thin form that history needs."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from .records import Finding, ResultsError, Run, checked, parse_run, reading, run_file, run_files
from .standing import GRADIENT, STATIC, Shares, standing

_NOT_NARROWING = ("known", "one_reading")
_NOT_BEHAVIOUR = ("budget", "time_limit", "memory_limit")
_FINDING_FILES = ("repro.py", "repro.cpp", "model.onnx", "test_data_set_0/*.pb", "outputs/*.pb", "outputs/*.txt")


@dataclass(eq=False)
class Stored:
    run: Run
    file: Path
    is_thin_on_disk: bool = False

    @property
    def folder(self) -> Path:
        return self.file.parent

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
        options = self.run.backend.get("options", {}) | {"one_reading": str(self.run.has_one_reading).lower()}
        return {name: str(value) for name, value in options.items() if name not in _NOT_BEHAVIOUR}

    @property
    def release(self) -> tuple[str, ...]:
        """Equal for runs of the same build with the same settings."""
        return self.name, self.version, *sorted(map("=".join, self.settings.items()))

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
    file = run_file(path)
    with reading(file):
        run = parse_run(file)
        kept = thinned(run) if thin else run  # first, because checking is most of the work
        return Stored(checked(kept), file, thin and kept == run)


def read_all(path: Path, *, thin: bool = False) -> tuple[list[Stored], list[str]]:
    """The run at `path` or those in the folders under it, oldest first, and what is wrong with the unreadable ones."""
    runs, problems = [], []
    for file in run_files(path):
        try:
            runs.append(read(file, thin=thin))
        except ResultsError as error:
            problems.append(str(error))
    if not runs:
        raise ResultsError(problems[0] + f" No other run in {path} can be read either." * bool(problems[1:]))
    return sorted(runs, key=lambda stored: (stored.started, is_full(stored.run))), problems


def thinned(run: Run, whole: Collection[str] = ()) -> Run:
    """What trends and the identity of findings need. The findings with ids in `whole` lose nothing."""
    seen = {finding.case for finding in run.findings}
    return replace(
        run,
        findings=[finding if finding.id in whole else _identifying(finding) for finding in run.findings],
        outcomes={
            subject: {level: levels[level] for level in ("all", GRADIENT, STATIC) if level in levels}
            for subject, levels in run.outcomes.items()
        },
        replayed={name: replay for name, replay in run.replayed.items() if replay.get("case") not in seen},
        unsupported={},
        readings={},
        precision={},
        coverage={},
    )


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
