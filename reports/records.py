"""What a run stores. docs/results.md describes run.json field by field."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

from ..oracle.errors import UserError
from ..oracle.rules import DIALECTS
from .conditions import Conditions
from .typecheck import wrong_fields

FORMAT = 1
RUN_FILE = "run.json"
NOTHING_JUDGED = "No case was judged. Check the selection, and the unsupported cases."
OUTCOMES = ("passed", "failed", "known", "unsupported", "inconclusive", "not-run")
JUDGED = OUTCOMES[:3]
Counts = dict[str, int]  # by outcome
Record = TypeVar("Record")


class ResultsError(UserError):
    pass


@dataclass
class Evidence:
    """One result, expected beside got. Values are text, in row-major order, from position `start`."""

    output: str
    expected_type: str  # such as float32[1,1,7]
    got_type: str
    expected: list[str] = field(default_factory=list)
    got: list[str] = field(default_factory=list)
    wrong: list[int] = field(default_factory=list)  # positions in those lists
    start: int = 0


@dataclass
class Finding:
    id: str
    ops: list[str]
    kind: str
    case: str
    diagnosis: str | None = None
    known: str | None = None
    files: str | None = None
    summary: str = ""  # the known issue's
    link: str = ""
    rule: str = ""
    detail: str = ""  # the backend's message, or the rule that an accepted case breaks
    misreading: str = ""  # the diagnosis, if it is one that reproduces the backend's output
    witness: bool = False  # the case is the known issue's own
    needs: Conditions = field(default_factory=dict)  # without any one of these, the case passes
    only_with: list[str] = field(default_factory=list)  # the telling ones among them, in words
    when: Conditions = field(default_factory=dict)  # holds for every failure counted here
    kinds: list[str] = field(default_factory=list)  # of those failures
    count: int = 1
    composed: bool = False
    stands_alone: bool = True  # whether the case fails in a process that has run nothing else
    evidence: Evidence | None = None
    first_seen_after: dict[str, float] = field(default_factory=dict)  # the run's "cases" and "seconds" by then


@dataclass
class Run:
    backend: dict[str, Any]  # name, version, dialect, options, and whatever its driver reports
    format: int = FORMAT
    complete: bool = False
    error: str | None = None  # why the run could not be made or finished
    convform: str = ""
    started: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds"))
    seed: int = 0
    depth: str = "standard"
    selection: dict[str, Any] = field(default_factory=dict)  # the options that narrowed the run
    seconds: float = 0
    cases: int = 0
    findings: list[Finding] = field(default_factory=list)
    outcomes: dict[str, dict[str, Counts]] = field(default_factory=dict)  # subject -> "all" or "feature=level"
    unsupported: dict[str, int] = field(default_factory=dict)  # by reason
    missing_operators: list[str] = field(default_factory=list)
    composed: int = 0
    readings: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict)  # rule -> "Op dtype" -> "a|b" -> cases
    precision: dict[str, dict[str, float]] = field(default_factory=dict)  # by "Op dtype"
    coverage: dict[str, dict[str, int]] = field(default_factory=dict)  # by operator or chain
    swept: dict[str, str] = field(default_factory=dict)  # operator -> the bounds covered completely
    replayed: dict[str, dict[str, str]] = field(default_factory=dict)  # finding's id -> its "case" and its "outcome"
    fixed: list[str] = field(default_factory=list)  # known issues whose witness passes

    @property
    def dialect(self) -> str:
        return str(self.backend.get("dialect", "onnx"))

    @property
    def has_one_reading(self) -> bool:
        return "one_reading" in self.selection

    @property
    def new_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.known is None]

    def total(self, outcome: str) -> int:
        return sum(levels["all"].get(outcome, 0) for levels in self.outcomes.values())


def judged(counts: Counts) -> int:
    return sum(counts.get(outcome, 0) for outcome in JUDGED)


def slug(text: str) -> str:
    """Any text as a safe file name."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[-60:] or "unnamed"


def file_name(text: str) -> str:
    """A safe file name that no other text shares."""
    plain = slug(text)
    return plain if plain == text.replace("+", "-") else f"{plain}-{sha256(ascii(text).encode()).hexdigest()[:6]}"


def new_run_folder(results: Path, backend: str) -> Path:
    """A folder that no other run shares, even one that starts in the same second."""
    results.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{slug(backend)}-{datetime.now(UTC):%Y%m%d-%H%M%S}-", dir=results))
    folder.chmod(results.stat().st_mode & 0o777)
    return folder


def save_run(run: Run, folder: Path) -> None:
    """The file is replaced whole, so that a kill or a full disk leaves the last good one."""
    partial = folder / f"{RUN_FILE}.partial"
    partial.write_text(json.dumps(asdict(run), indent=1, allow_nan=False), encoding="utf-8")
    os.replace(partial, folder / RUN_FILE)


def run_file(path: Path) -> Path:
    """`path` is a run.json or its folder."""
    return path / RUN_FILE if path.is_dir() else path


def run_files(path: Path) -> list[Path]:
    """`path` is a run.json, its folder, or a results folder."""
    if not path.is_dir() or run_file(path).exists():
        return [run_file(path)]
    if files := sorted(path.glob(f"*/{RUN_FILE}")):
        return files
    raise ResultsError(f"{path} holds no run; make one with convform run.")


def load_run(path: Path) -> Run:
    with reading(file := run_file(path)):
        return checked(parse_run(file))


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Whatever is wrong with the file becomes a ResultsError that names it."""
    try:
        yield
    except ResultsError:
        raise
    except OSError as error:
        raise ResultsError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise ResultsError(f"{file} is damaged ({type(error).__name__}: {error}).") from None


def parse_run(file: Path) -> Run:
    """The run, not yet `checked`."""
    stored = json.loads(file.read_bytes())
    if stored["format"] > FORMAT:
        raise ResultsError(f"{file} has format {stored['format']}; upgrade convform to read it.")
    return _build(Run, stored | {"findings": [finding_from(entry) for entry in stored["findings"]]})


def checked(run: Run) -> Run:
    if wrong := next(wrong_fields(run), None):
        raise TypeError(f"{wrong} has a value of the wrong type")
    if not all(isinstance(run.backend[key], str) for key in ("name", "version")):
        raise TypeError("the backend's name and version must be text")
    if run.dialect not in DIALECTS or not isinstance(run.backend.get("options", {}), dict):
        raise ValueError("the backend's dialect or options are not valid")
    if not all("all" in levels for levels in run.outcomes.values()):
        raise ValueError("an operator's outcomes have no total")
    if not all(replay.keys() >= {"case", "outcome"} for replay in run.replayed.values()):
        raise ValueError("a replay has no case or no outcome")
    datetime.fromisoformat(run.started).astimezone(UTC)
    return run


def finding_from(stored: dict[str, Any]) -> Finding:
    evidence = stored.get("evidence")
    return _build(Finding, stored | {"evidence": evidence and _build(Evidence, evidence)})


def _build(cls: type[Record], stored: dict[str, Any]) -> Record:
    """Later releases may add fields without raising the format, so unknown ones are passed over."""
    return cls(**{item.name: stored[item.name] for item in fields(cls) if item.name in stored})  # type: ignore[arg-type]


def latest_runs(path: Path) -> list[Run]:
    """The run at `path`, or if that is a results folder, each backend's newest."""
    runs = sorted(map(load_run, run_files(path)), key=lambda run: run.started)
    return list({run.backend["name"]: run for run in runs}.values())


def earlier_runs(results: Path, backend: str) -> Iterator[Run]:
    """The backend's readable runs, the newest first."""
    for path in sorted(results.glob(f"{slug(backend)}-[0-9]*/{RUN_FILE}"), reverse=True):
        with suppress(ResultsError):
            if (run := load_run(path)).backend["name"] == backend:
                yield run
