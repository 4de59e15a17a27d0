"""An adapter that is a file of plain functions on NumPy arrays. The host only reads it; the worker imports it."""

import ast
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ..oracle.problem import Problem
from ..oracle.spelling import nearest
from .arguments import FUNCTIONS, attributes_of, bind, tensors_of
from .base import GUEST, BackendError, Program, Unsupported
from .declared import DECLARATIONS, Declared

_OPERATOR_OF = {name + suffix: op for op, name in FUNCTIONS.items() for suffix in ("", "_grad")} | {
    f"{FUNCTIONS[op]}_with_indices": op for op in ("MaxPool", "AdaptiveMaxPool")
}
_TEXTS = ("name", "install", "known_issues")


def parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise BackendError(f"Cannot read the adapter {path}: {error.strerror}.") from None
    except (SyntaxError, ValueError) as error:
        raise BackendError(f"The adapter {path} is not valid Python: {error}") from None


def holds_functions(tree: ast.Module) -> bool:
    """Whether the file is one of plain functions, as far as its text shows, and no Adapter subclass."""
    if not any(isinstance(node, ast.ClassDef) and node.bases for node in tree.body):
        return True
    imports = [ast.unparse(node) for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    return bool(_definitions(tree)) and not any("convform" in line and "adapters" in line for line in imports)


class Functions(Declared):
    driver = GUEST / "function_driver.py"

    def __init__(self, path: Path, name: str = "") -> None:
        super().__init__()
        tree = parse(path)
        constants = _constants(tree, path)
        self._takes = {node.name: _parameters(node, path) for node in _definitions(tree)}
        self.operators = tuple(dict.fromkeys(_OPERATOR_OF[key] for key in self._takes if not key.endswith("_grad")))
        if not self.operators:
            raise BackendError(
                f"{path} must define a function such as conv, pad or max_pool, or a subclass of "
                "convform.adapters.Adapter. `convform new-adapter NAME` writes an example."
            )
        self.gradients = any(key.endswith("_grad") for key in self._takes)
        self.name = name or str(
            constants.get("name", path.resolve().parent.name if path.stem == "__init__" else path.stem)
        )
        self.install = str(constants.get("install", ""))
        self.known_issues = path.parent / str(constants["known_issues"]) if "known_issues" in constants else None
        self.declare(constants, str(path))
        self.options["file"] = str(path.resolve())
        if any(isinstance(node, ast.ImportFrom) and node.level for node in ast.walk(tree)):
            self.options["in_package"] = "on"

    def translate(self, problem: Problem) -> Program:
        self.require_declared(problem)
        case = problem.case
        calls = [
            self._call(problem, position, "_with_indices" if "indices" in node.outputs() else "")
            for position, node in enumerate(case.nodes)
        ]
        code: dict[str, Any] = {"calls": calls}
        if case.gradients:
            backward = [
                self._call(problem, position, "_grad") | {"wanted": wanted}
                for position, wanted in _wanted_gradients(problem)
            ]
            code |= {"backward": backward, "gradients": case.gradients}
        return Program(code, self.inputs(problem, [*calls, *code.get("backward", ())]))

    def _call(self, problem: Problem, position: int, suffix: str) -> dict[str, Any]:
        function = FUNCTIONS[problem.case.nodes[position].op] + suffix
        if function not in self._takes:
            raise Unsupported(f"it has no function {function}")
        return {"function": function} | bind(problem, position, self._takes[function], function)


def _wanted_gradients(problem: Problem) -> list[tuple[int, list[str]]]:
    """The nodes to go back through, from the last, each with the gradients that are needed of it."""
    asked, steps = problem.case.gradients, problem.arrays.steps
    owned = [[name for name in step.names.values() if name in asked] for step in steps]
    wanted = [names + ["x"] * ("x" in asked or any(owned[:position])) for position, names in enumerate(owned)]
    return [(position, names) for position, names in enumerate(wanted) if names][::-1]


def _definitions(tree: ast.Module) -> list[ast.FunctionDef]:
    return [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name in _OPERATOR_OF]


def _parameters(function: ast.FunctionDef, path: Path) -> Collection[str]:
    """Those that the function takes by name: all that follow `x`."""
    op, arguments, where = _OPERATOR_OF[function.name], function.args, f"{path}, line {function.lineno}"
    leading = ("dy", "x") if function.name.endswith("_grad") else ("x",)
    positional = [*arguments.posonlyargs, *arguments.args]
    if len(positional) < len(leading) or len(arguments.posonlyargs) > len(leading):
        raise BackendError(f"{where}: {function.name} must take {', '.join(leading)} first, and the rest by name.")
    names = [argument.arg for argument in (*positional[len(leading) :], *arguments.kwonlyargs)]
    offered = (*tensors_of(op), *attributes_of(op))
    for name in names:
        if name not in offered:
            raise BackendError(f"{where}: {function.name} cannot take {name!r}; {nearest(name, offered)}")
    rest = [name for name in offered if name not in ("auto_pad", "y_shape")] if arguments.kwarg else []
    return {*names, *rest}


def _constants(tree: ast.Module, path: Path) -> dict[str, Any]:
    constants = {}
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                if name.isupper() and name.lower() in (*DECLARATIONS, *_TEXTS):
                    try:
                        constants[name.lower()] = ast.literal_eval(value)
                    except (ValueError, TypeError):
                        reason = "must be a literal, because convform reads this file without running it"
                        raise BackendError(f"{path}, line {node.lineno}: {name} {reason}.") from None
    return constants
