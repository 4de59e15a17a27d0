"""Known issues: real faults, each with a narrow predicate and a witness. docs/known-issues.md has the format."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from ..oracle.case import LAID_OUT, LAYOUTS, RERUNS, Case
from ..oracle.dtypes import DTYPES
from ..oracle.errors import UserError
from ..oracle.features import FEATURES
from ..oracle.geometry import AUTO_PADS
from ..oracle.judge import FATAL, KINDS
from ..oracle.notation import parse_case
from ..oracle.operators import OPERATORS
from ..oracle.operators.pad import MODES
from ..oracle.problem import Problem
from ..oracle.recipes import RECIPES
from ..oracle.rules import RULES
from ..oracle.spelling import choose
from .conditions import Conditions, describes

FORMAT = 1
_REQUIRED = ("id", "kind", "witness", "when")
_KEYS = (*_REQUIRED, "summary", "rule", "versions", "link", "backend")
_VALUES: dict[str, Collection[str]] = {
    **dict.fromkeys(("dtype", "weight_dtype", "result_dtype", "axes_dtype"), DTYPES),
    **dict.fromkeys(("mode", "pad_mode"), MODES),
    "op": OPERATORS,
    "rule": RULES,
    "invalid": ("", *RULES),
    "recipe": RECIPES,
    "layout": LAYOUTS,
    "laid_out": LAID_OUT,
    "rerun": RERUNS,
    "auto_pad": AUTO_PADS,
    "value": ("default", "zero", "nonzero"),
    "axes": ("all", "listed", "negative"),
}


class KnownIssuesError(UserError):
    pass


@dataclass(frozen=True)
class KnownIssue:
    id: str
    kinds: tuple[str, ...]
    witness: Case
    when: tuple[Conditions, ...]  # any one of them
    summary: str = ""
    rule: str = ""
    versions: str = ""
    link: str = ""
    backend: str = ""

    @property
    def is_fatal(self) -> bool:
        return any(kind in FATAL for kind in self.kinds)

    def applies_to(self, backend: str, version: str) -> bool:
        try:
            in_range = SpecifierSet(self.versions).contains(Version(version), prereleases=True)
        except InvalidVersion:  # a nightly build or a commit, which no range can place
            in_range = True
        return in_range and self.backend.lower() in ("", backend.lower())

    def holds_for(self, found: Mapping[str, Any]) -> bool:
        return any(describes(conditions, found) for conditions in self.when)

    def covers(self, kind: str, found: Mapping[str, Any]) -> bool:
        return kind in self.kinds and self.holds_for(found)


def load_known_issues(path: Path, *, may_include: bool = True) -> list[KnownIssue]:
    where = str(path)
    try:
        keys = ("format", "issue", "include") if may_include else ("format", "issue")
        document = _keyed(tomllib.loads(path.read_text(encoding="utf-8-sig")), keys)
        if str(document.get("format", FORMAT)) != str(FORMAT):
            raise ValueError(f"it has format {document['format']!r}, and this convform reads format {FORMAT}.")
        included = [issue for entry in _listed(document.get("include", [])) for issue in _included(entry, path)]
        issues = {("", issue.id): issue for issue in included}
        for number, entry in enumerate(_listed(document.get("issue", [])), 1):
            name = f" ({entry['id']})" if isinstance(entry, dict) and "id" in entry else ""
            where = f"{path}, entry {number}{name}"
            issue = _issue(_keyed(entry, _KEYS))
            if issues.setdefault((issue.backend, issue.id), issue) is not issue:
                raise ValueError("an earlier entry has the same id.")
        return list(issues.values())
    except OSError as error:
        raise KnownIssuesError(f"Cannot read the known issues {error.filename}: {error.strerror}.") from None
    except UnicodeError:
        raise KnownIssuesError(f"{path} is not UTF-8, which TOML must be; save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise KnownIssuesError(f"{where}: {error}") from None


def _included(entry: Any, path: Path) -> list[KnownIssue]:
    """Issues that another file holds for another backend, and that this one shares."""
    entry = _keyed(entry, ("file", "ids"))
    if not entry.get("file"):
        raise ValueError("an include needs 'file'.")
    other = path.parent / str(entry["file"])
    issues = {issue.id: issue for issue in load_known_issues(other, may_include=False)}
    names = _listed(entry.get("ids", list(issues)))
    return [replace(issues[choose(str(name), issues, "id")], backend="") for name in names]


def _issue(entry: dict[str, Any]) -> KnownIssue:
    for key in _REQUIRED:
        if not entry.get(key):
            raise ValueError(f"it needs {key!r}.")
    kinds, when = entry.pop("kind"), entry.pop("when")
    texts = {key: str(value).strip() for key, value in entry.items()}
    SpecifierSet(texts.get("versions", ""))
    if texts.get("rule"):
        texts["rule"] = choose(texts["rule"], RULES, "rule")
    witness = parse_case(texts.pop("witness"))
    Problem(witness).require_affordable()
    return KnownIssue(
        kinds=tuple(choose(str(kind), KINDS, "kind") for kind in _listed(kinds)),
        witness=witness,
        when=tuple(
            {name: _condition(name, value) for name, value in _keyed(table, FEATURES).items()}
            for table in _listed(when)
        ),
        **texts,
    )


def _condition(name: str, given: Any) -> Any:
    plain = FEATURES[name].plain
    if isinstance(plain, str | tuple) and not isinstance(given, dict):
        texts = [str(value).strip() for value in _listed(given)]
        if name == "chain":
            return ["+".join(choose(op, OPERATORS, "operator") for op in text.split("+") if text) for text in texts]
        return [choose(text, _VALUES[name], name) if name in _VALUES else text.lower() for text in texts]
    condition = _keyed(given, ("min", "max")) if isinstance(given, dict) and type(plain) is int else _listed(given)
    values = condition.values() if isinstance(condition, dict) else condition
    if any(type(value) is not type(plain) for value in values):
        wanted = {bool: "true or false", int: "a number, a list of numbers or {min = ..., max = ...}"}
        raise ValueError(f"{name} must be {wanted.get(type(plain), 'text or a list of texts')}, not {given!r}.")
    if isinstance(condition, dict) and condition.get("min", -inf) > condition.get("max", inf):
        raise ValueError(f"{name} has a min above its max, so no case can match.")
    return condition


def _keyed(table: Any, keys: Collection[str]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ValueError(f"expected a table, not {table!r}.")
    spelt: dict[str, str] = {}
    for key in table:
        if (first := spelt.setdefault(choose(key, keys, "key"), key)) != key:
            raise ValueError(f"{first!r} and {key!r} are the same key; spell them alike.")
    return {name: table[key] for name, key in spelt.items()}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
