"""A frozen corpus on disk: a manifest, and each case in ONNX's test-data layout. docs/corpus.md has the format."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..adapters.guest.device_driver import decode_tensor
from ..oracle.case import Case
from ..oracle.dtypes import Array, from_bits
from ..oracle.errors import UserError
from ..oracle.notation import format_case, parse_case
from ..oracle.onnx_files import parse_model, read_inside
from ..oracle.onnx_schema import INPUTS
from ..oracle.problem import Arrays, Problem
from ..oracle.recipes import RECIPES
from .artifacts import write_onnx_test

FORMAT = 1
MANIFEST = "manifest.json"
CASES = "cases"


@dataclass(frozen=True)
class Entry:
    name: str
    case: str
    valid: bool  # if not, the device should refuse it
    files: dict[str, str]  # the SHA-256 of the model and of each input


@dataclass(frozen=True)
class Manifest:
    seed: int
    entries: list[Entry]


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not an empty folder, and export overwrites nothing. Name a new one.")


def write_corpus(folder: Path, cases: Sequence[Case], seed: int, selection: Mapping[str, Any]) -> None:
    """The manifest comes last, so a corpus that has one is whole."""
    require_unused(folder)
    (folder / CASES).mkdir(parents=True)  # of two exports to one folder, the second fails here
    entries = []
    for number, case in enumerate(cases):
        name, problem = f"test_{number:05}_{'_'.join(case.ops)}".lower(), Problem(case)
        own = folder / CASES / name
        write_onnx_test(problem, own)
        paths = [own / "model.onnx", *sorted(own.glob("*/input_*.pb"))]
        files = {path.relative_to(own).as_posix(): _digest(path.read_bytes()) for path in paths}
        entries.append(asdict(Entry(name, format_case(case), not problem.invalid, files)))
    head = {"format": FORMAT, "convform": version("convform"), "seed": seed, "selection": selection}
    partial = folder / f"{MANIFEST}.partial"
    partial.write_text(json.dumps(head | {"cases": entries}, indent=1) + "\n", encoding="utf-8")
    partial.rename(folder / MANIFEST)


def read_manifest(folder: Path) -> Manifest:
    try:
        text = read_inside(folder, MANIFEST)
    except ValueError as error:
        raise UserError(f"{folder} holds no finished corpus: {error}. Make one with convform export.") from None
    try:
        stored = json.loads(text)
        if stored["format"] <= FORMAT:
            return Manifest(int(stored["seed"]), _entries(stored["cases"]))
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise UserError(f"{folder / MANIFEST} is damaged ({type(error).__name__}: {error}).") from None
    raise UserError(f"{folder / MANIFEST} has format {stored['format']}; upgrade convform to read it.")


def _entries(stored: list[dict[str, Any]]) -> list[Entry]:
    entries = [Entry(item["name"], str(item["case"]), bool(item["valid"]), dict(item["files"])) for item in stored]
    for entry in entries:
        if not re.fullmatch(r"\w{1,100}", entry.name, re.ASCII):
            raise ValueError(f"a case's name is letters, digits and underscores, not {entry.name!r}")
    return entries


def stored_problem(folder: Path, entry: Entry) -> Problem:
    """The case with the arrays that were exported, whatever its recipe gives today. Raises ValueError."""
    text = re.sub(r" recipe=([\w-]+)", lambda match: match[0] * (match[1] in RECIPES), entry.case)
    problem = Problem(parse_case(text))
    problem.require_affordable()

    def read(file: str) -> bytes:
        data = read_inside(folder, name := f"{CASES}/{entry.name}/{file}")
        if _digest(data) != entry.files.get(file):
            raise ValueError(f"{name} has changed since it was exported")
        return data

    try:
        graph = parse_model(read("model.onnx")).graph
        stored = {tensor.name: tensor.SerializeToString() for tensor in graph.initializer}
        stored |= {info.name: read(f"test_data_set_0/input_{i}.pb") for i, info in enumerate(graph.input)}
        tensors = {name: from_bits(decode_tensor(data)) for name, data in stored.items()}
        inputs, current = [], graph.input[0].name
        for node in graph.node:
            if node.input[0] == current:
                inputs.append(dict(zip(INPUTS.get(node.op_type, ()), node.input[1:], strict=False)))
                current = node.output[0]
            else:  # a computed pad value, which is a stored one times 1
                tensors[node.output[0]] = tensors[node.input[0]]
        steps = [{role: tensors[name] for role, name in step.items() if name} for step in inputs]
        problem.arrays = _exchanged(problem.arrays, tensors[graph.input[0].name], steps)
    except (LookupError, TypeError) as error:
        raise ValueError(f"{CASES}/{entry.name} is not the case in the manifest ({error!r})") from None
    return problem


def _exchanged(arrays: Arrays, x: Array, stored: Sequence[Mapping[str, Array]]) -> Arrays:
    def alike(generated: Array, kept: Array) -> Array:
        if generated.dtype != kept.dtype or generated.shape != kept.shape:
            raise TypeError(f"it stores {kept.dtype}{list(kept.shape)} for {generated.dtype}{list(generated.shape)}")
        return kept

    steps = []
    for step, kept in zip(arrays.steps, stored, strict=True):
        kept = {"value": step.operands.get("value", x), **kept}  # before opset 11 it is an attribute, and in the case
        steps.append(replace(step, operands={name: alike(array, kept[name]) for name, array in step.operands.items()}))
    return Arrays(alike(arrays.x, x), tuple(steps), None)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
