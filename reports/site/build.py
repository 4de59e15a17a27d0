"""Writes the site."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from shlex import quote
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...oracle.errors import UserError
from ...oracle.features import FEATURES
from ...oracle.rules import RULES
from .. import markdown
from ..badge import badge
from ..diff import by_heading
from ..history import Column, History
from ..records import OUTCOMES, RUN_FILE, file_name
from ..standing import percent, shares
from ..stored import scope
from ..summary import counted, title, unsupported_reasons
from ..tracks import Track
from . import tables
from .picture import picture
from .trend import trends

_TEMPLATES = Path(__file__).parent / "templates"
_MARKER = "convform-site.txt"


def build_site(history: History, folder: Path) -> Path:
    """Replace the site in `folder`, and return its index.html. A build that fails leaves the old site whole."""
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or (any(folder.iterdir()) and not (folder / _MARKER).exists())):
        raise UserError(f"{folder} is not a site that convform built, so it is not replaced; pass another --site.")
    if any(folder.glob(f"*/{RUN_FILE}")):
        raise UserError(f"{folder} holds runs, and a site replaces its whole folder; pass another --site.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".site-", dir=folder.parent) as scratch:
        fresh = Path(scratch, "new")
        for name, content in _Site(history).files():
            (fresh / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                shutil.copyfile(content, fresh / name)
            else:
                (fresh / name).write_text(content, encoding="utf-8", errors="replace")
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        fresh.rename(folder)
    return folder / "index.html"


def finding_folder(column: Column, finding_id: str) -> str:
    return f"findings/{column.key}/{file_name(finding_id)}"


def operator_page(subject: str) -> str:
    return f"operators/{file_name(subject)}.html"


class _Site:
    def __init__(self, history: History) -> None:
        self._history, self._columns = history, history.columns
        self._subjects = tables.subjects(history.columns)
        self._tracks = {column: {track.finding.id: track for track in column.tracks} for column in history.columns}
        self._by_case: dict[str, list[tuple[Column, Track]]] = defaultdict(list)
        for column in history.columns:
            for track in column.tracks:
                self._by_case[track.finding.case].append((column, track))
        self._jinja = Environment(
            loader=FileSystemLoader(_TEMPLATES),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._jinja.globals |= {"history": history, "columns": history.columns, "tables": tables}
        self._jinja.globals |= {"RULES": RULES, "FEATURES": FEATURES, "OUTCOMES": OUTCOMES}
        self._jinja.globals |= {"subjects": self._subjects, "finding_page": self._finding_page}
        for function in (operator_page, trends, by_heading, title, scope, shares, counted, unsupported_reasons):
            self._jinja.globals[function.__name__] = function
        self._jinja.filters |= {"percent": percent, "number": "{:,}".format, "shell": quote}

    def files(self) -> Iterator[tuple[str, str | Path]]:
        yield _MARKER, "convform report replaces this folder whole.\n"
        yield from ((name, _TEMPLATES / name) for name in ("site.css", "site.js"))
        yield "summary.md", markdown.summary(self._history)
        for name in ("index.html", "findings.html", "readings.html", "precision.html", "history.html"):
            yield self._page(name, name)
        for subject in self._subjects:
            yield self._page(operator_page(subject), "operator.html", subject=subject)
        # A link to a backend's badge outlives its releases: it shows the highest.
        for name, column in {column.name: column for column in self._columns}.items():
            yield f"badges/{file_name(name)}.svg", badge(column)
        for column in self._columns:
            yield f"badges/{column.key}.svg", badge(column)
            yield self._page(f"backends/{column.key}.html", "backend.html", column=column, badge=file_name(column.name))
            for track in column.tracks:
                yield from self._finding(column, track)

    def _finding(self, column: Column, track: Track) -> Iterator[tuple[str, str | Path]]:
        folder, files = finding_folder(column, track.finding.id), track.source.files_of(track.finding)
        repro = files["repro.py"].read_text(encoding="utf-8", errors="replace") if "repro.py" in files else ""
        yield from ((f"{folder}/{name}", path) for name, path in files.items())
        yield self._page(
            f"{folder}/index.html",
            "finding.html",
            column=column,
            track=track,
            files=files,
            repro=repro,
            picture=picture(track.finding, track.source.run.dialect),
            report=markdown.bug_report(track, repro),
            elsewhere=self._elsewhere(column, track),
        )

    def _finding_page(self, column: Column, finding_id: str) -> str | None:
        return f"{finding_folder(column, finding_id)}/index.html" if finding_id in self._tracks[column] else None

    def _elsewhere(self, column: Column, track: Track) -> list[tuple[Column, Track]]:
        """The same finding on the backend's other releases, and the same smallest case on other backends."""
        found = dict(self._by_case[track.finding.case])
        for other, tracks in self._tracks.items():
            if other.name == column.name and track.finding.id in tracks:
                found[other] = tracks[track.finding.id]
        return [(other, found[other]) for other in self._columns if other in found and other is not column]

    def _page(self, path: str, template: str, **values: Any) -> tuple[str, str]:
        return path, self._jinja.get_template(template).render(root="../" * path.count("/"), **values)
