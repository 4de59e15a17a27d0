"""A device that convform cannot reach. It has run an exported corpus, and its answers are files."""

from dataclasses import dataclass
from itertools import count, takewhile
from os.path import lexists
from pathlib import Path

from ..oracle.dtypes import Array
from ..oracle.judge import Outcome
from ..oracle.onnx_files import read_inside
from ..oracle.problem import Problem
from .base import GUEST
from .guest.device_driver import FAILURES, decode_tensor
from .onnx import OnnxAdapter

_LONGEST_MESSAGE = 2000


@dataclass(frozen=True)
class Returned:
    problem: Problem  # with the arrays that the device was given
    files: dict[str, bytes]
    outcome: Outcome


class Device(OnnxAdapter):
    name = "device"
    driver = GUEST / "device_driver.py"
    probed = False
    ignores = ("layout", "rerun")  # files cannot ask for these

    def __init__(self) -> None:
        super().__init__()
        self.returned: dict[str, Returned] = {}  # by case, for those that failed


def read_returned(outputs: Path, name: str, problem: Problem) -> Returned | None:
    """What the device wrote for a case; None if nothing. Raises ValueError, naming the file, if that is damaged."""
    tensors = list(takewhile(lambda file: lexists(outputs / name / file), map("output_{}.pb".format, count())))
    notes = [f"{kind}.txt" for kind in FAILURES if lexists(outputs / name / f"{kind}.txt")]
    if notes and len(answers := notes + tensors[:1]) > 1:
        raise ValueError(f"{name} holds both {answers[0]} and {answers[1]}")
    if notes:
        text = read_inside(outputs, f"{name}/{notes[0]}", length=_LONGEST_MESSAGE)
        outcome = Outcome(failure=notes[0].removesuffix(".txt"), message=text.decode("utf-8-sig", "replace").strip())
        return Returned(problem, {notes[0]: text}, outcome)
    if len(tensors) < len(problem.outputs):
        if any((outputs / name).glob("output_*.pb")):
            raise ValueError(f"{name}/output_{len(tensors)}.pb is missing")
        return None
    files = {file: read_inside(outputs, f"{name}/{file}") for file in tensors}
    return Returned(problem, files, Outcome([_tensor(f"{name}/{file}", data) for file, data in files.items()]))


def _tensor(name: str, data: bytes) -> Array:
    try:
        array: Array = decode_tensor(data)
    except Exception as error:  # protobuf, onnx and NumPy each have their own
        raise ValueError(f"{name} is no whole TensorProto ({error})") from None
    return array
