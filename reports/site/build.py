"""Writes the site."""

import shutil
import tempfile
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from shlex import quote
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...oracle.errors import UserError
from ...oracle.features import FEATURES
from ...oracle.rules import RULES
from .. import markdown
from ..badge import badge
from ..diff import by_heading, title
from ..history import Column, History, Track
from ..records import OUTCOMES, RUN_FILE, slug
from ..standing import percent, shares
from ..stored import dialect_of, scope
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


def file_name(text: str) -> str:
    """A safe name that no other text shares."""
    plain = slug(text)
    return plain if plain == text.replace("+", "-") else f"{plain}-{sha256(ascii(text).encode()).hexdigest()[:6]}"


def finding_folder(column: Column, finding_id: str) -> str:
    return f"findings/{column.key}/{file_name(finding_id)}"


def finding_page(column: Column, finding_id: str) -> str | None:
    has_page = any(track.finding.id == finding_id for track in column.tracks)
    return f"{finding_folder(column, finding_id)}/index.html" if has_page else None


def operator_page(subject: str) -> str:
    return f"operators/{file_name(subject)}.html"


class _Site:
    def __init__(self, history: History) -> None:
        self._history, self._columns = history, history.columns
        self._jinja = Environment(
            loader=FileSystemLoader(_TEMPLATES),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._jinja.globals |= {"history": history, "columns": history.columns, "tables": tables}
        self._jinja.globals |= {"RULES": RULES, "FEATURES": FEATURES, "OUTCOMES": OUTCOMES}
        for function in (finding_page, operator_page, trends, by_heading, title, scope, shares):
            self._jinja.globals[function.__name__] = function
        self._jinja.filters |= {"percent": percent, "number": "{:,}".format, "shell": quote}

    def files(self) -> Iterator[tuple[str, str | Path]]:
        yield _MARKER, "convform report replaces this folder whole.\n"
        yield from ((name, _TEMPLATES / name) for name in ("site.css", "site.js"))
        yield "summary.md", markdown.summary(self._history)
        for name in ("index.html", "findings.html", "readings.html", "precision.html", "history.html"):
            yield self._page(name, name)
        for subject in tables.subjects(self._columns):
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
            picture=picture(track.finding, dialect_of(track.source.run)),
            report=markdown.bug_report(track, repro),
            elsewhere=list(self._elsewhere(column, track)),
        )

    def _elsewhere(self, column: Column, track: Track) -> Iterator[tuple[Column, Track]]:
        """The same finding on the backend's other releases, and the same smallest case on other backends."""
        own = track.finding
        for other in (other for other in self._columns if other is not column):
            for its in other.tracks:
                if its.finding.case == own.case or (other.name == column.name and its.finding.id == own.id):
                    yield other, its

    def _page(self, path: str, template: str, **values: Any) -> tuple[str, str]:
        return path, self._jinja.get_template(template).render(root="../" * path.count("/"), **values)
