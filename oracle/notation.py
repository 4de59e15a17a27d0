"""The one-line notation and the JSON form of a case. Both derive from the dataclasses.

float16[1,2,5] Pad(pads=[0,0,1,0,0,2],mode=reflect) MaxPool(kernel=[2]) opset=13 recipe=exact seed=7
"""

import json
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import MISSING, fields
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

from .case import ARGUMENTS, LAID_OUT, LAYOUTS, RERUNS, Case
from .dtypes import DTYPES, FLOATS, holds
from .errors import UserError
from .operators import OPERATORS, Operator, Pad
from .recipes import RECIPES
from .spelling import choose

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\[\](),=]|[^\s\[\](),=]+')
_CHOICES: dict[str, Collection[str]] = {
    "layout": LAYOUTS,
    "laid_out": LAID_OUT,
    "runtime": ARGUMENTS,
    "rerun": RERUNS,
    "recipe": RECIPES,
    "weight_dtype": ("uint8", "int8"),
    "result_dtype": ("uint8", "int8"),
    "axes_dtype": ("int64", "int32"),
}
_HEAD = ("dtype", "shape", "nodes")


class NotationError(UserError):
    pass


def _per_class(read: Callable[[Any], dict[str, Any]]) -> Callable[[type], dict[str, Any]]:
    return cache(read)  # under this signature, as mypy denies that a dataclass's type can key a cache


@_per_class
def defaults(cls: Any) -> dict[str, Any]:
    return {field.name: field.default for field in fields(cls)}


@_per_class
def _field_types(cls: Any) -> dict[str, Any]:
    return {name: hint for name, hint in get_type_hints(cls).items() if name in defaults(cls)}


def stated(instance: Any) -> dict[str, Any]:
    """The fields of a case or node that differ from their defaults."""
    values = instance.__dict__
    return {name: values[name] for name, default in defaults(type(instance)).items() if values[name] != default}


def format_case(case: Case) -> str:
    nodes = (f"{node.op}({','.join(_format_fields(stated(node)))})" for node in case.nodes)
    settings = {name: value for name, value in stated(case).items() if name not in _HEAD}
    return " ".join([case.dtype + _format(case.shape), *nodes, *_format_fields(settings)])


def case_json(case: Case) -> dict[str, Any]:
    """Every field, defaults included."""
    return vars(case) | {"nodes": [{"op": node.op} | vars(node) for node in case.nodes]}


def _format_fields(values: dict[str, Any]) -> Iterable[str]:
    for name, value in values.items():
        yield f"{name}={json.dumps(value) if name == 'value' and isinstance(value, str) else _format(value)}"


def _format(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{','.join(map(_format, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value).strip("()")


def parse_case(text: str) -> Case:
    """The inverse of `format_case`. Letter case and spacing are free."""
    try:
        return _Parser(text).case()
    except (ValueError, OverflowError) as error:
        raise NotationError(f"Cannot read the case {text.strip()!r}: {error}") from None


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = deque(_TOKEN.findall(text))

    def case(self) -> Case:
        dtype, shape = choose(self._next(), DTYPES, "type"), self._value("shape", tuple[int, ...])
        nodes: list[Operator] = []
        settings: list[tuple[str, Any]] = []
        hints = {name: hint for name, hint in _field_types(Case).items() if name not in _HEAD}
        while self._tokens:
            if len(self._tokens) > 1 and self._tokens[1] == "=":
                settings.append(self._field(hints))
            elif not self._accept(","):
                nodes.append(self._node())
        case = Case(dtype=dtype, shape=shape, nodes=tuple(nodes), **_once_each(settings))
        require_well_formed(case)
        return case

    def _node(self) -> Operator:
        operator = OPERATORS[choose(self._next(), OPERATORS, "operator")]
        attributes = _once_each(self._list("(", ")", lambda: self._field(_field_types(operator))))
        for name, default in defaults(operator).items():
            if default is MISSING and name not in attributes:
                raise ValueError(f"{operator.__name__} needs {name}=...")
        return operator(**attributes)

    def _field(self, hints: dict[str, Any]) -> tuple[str, Any]:
        name = choose(self._next(), hints, "name")
        self._expect("=")
        return name, self._value(name, hints[name])

    def _value(self, name: str, hint: Any) -> Any:
        if get_origin(hint) is tuple:
            return tuple(self._list("[", "]", lambda: self._value(name, get_args(hint)[0])))
        word = self._next()
        if hint is str:
            free = word.upper() if name == "auto_pad" else word.lower()
            return choose(word, _CHOICES[name], name) if name in _CHOICES else free
        value = _literal(word)
        allowed = {float: (int, float), bool: (bool, int)}.get(hint) or get_args(hint) or (hint,)
        if type(value) not in allowed or (hint is bool and value not in (0, 1)):
            raise ValueError(f"{name} cannot be {word}.")
        return bool(value) if hint is bool else value

    def _list(self, opening: str, closing: str, item: Callable[[], Any]) -> list[Any]:
        self._expect(opening)
        items = []
        while not self._accept(closing):
            items.append(item())
            self._accept(",")
        return items

    def _next(self) -> str:
        if not self._tokens:
            raise ValueError("it ends too soon. An example: float32[1,1,5] MaxPool(kernel=[2],strides=[2])")
        return str(self._tokens.popleft())

    def _accept(self, token: str) -> bool:
        return bool(self._tokens and self._tokens[0] == token and self._tokens.popleft())

    def _expect(self, token: str) -> None:
        if (found := self._next()) != token:
            raise ValueError(f"expected {token!r} before {found!r}.")


def _once_each(given: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in given]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{name} is given twice.")
    return dict(given)


def _literal(word: str) -> Any:
    if word.startswith('"') or word.lower() in ("true", "false"):
        return json.loads(word if word.startswith('"') else word.lower())
    for kind in (int, float, complex):
        try:
            return kind(word)
        except ValueError:
            continue
    raise ValueError(f"expected a number, true, false or quoted text, not {word!r}.")


def require_well_formed(case: Case) -> None:
    """Raises ValueError for a case that cannot even be built, as opposed to one that breaks an operator's rule."""
    if not case.nodes:
        raise ValueError(f"it names no operator; choose from {', '.join(OPERATORS)}.")
    if min(*case.shape, case.seed, case.opset - 1) < 0:
        raise ValueError("sizes and the seed start at 0, and opsets at 1.")
    for node in case.nodes:
        if case.dtype not in node.dtypes:
            raise ValueError(f"{node.op} is not defined for {case.dtype}; choose from {', '.join(node.dtypes)}.")
        if isinstance(node, Pad) and node.value is not None and not holds(case.dtype, node.value):
            raise ValueError(f"{case.dtype} cannot hold the pad value {node.value!r}.")
    possible = {name for node in case.nodes for name in node.gradients()}
    if not all(node.gradients() for node in case.nodes) or case.dtype not in FLOATS:
        possible = set()
    for name in case.gradients:
        if name not in possible:
            raise ValueError(f"it has no gradient for {name!r}, only for: {', '.join(sorted(possible)) or 'nothing'}.")
