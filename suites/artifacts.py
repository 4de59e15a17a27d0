"""The files of a finding: a repro script and, where ONNX can state the case, a model with its test data."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from ..adapters.base import Adapter
from ..adapters.device import Device
from ..adapters.guest.device_driver import OUTPUTS
from ..adapters.repro import repro_script
from ..oracle.dtypes import numpy_dtype
from ..oracle.expectation import Expectation
from ..oracle.notation import parse_case
from ..oracle.onnx_model import Inexpressible, to_onnx
from ..oracle.problem import Problem
from ..reports.records import Finding
from ..reports.summary import finding_lines


def write_finding(finding: Finding, adapter: Adapter, folder: Path, *, one_reading: bool) -> None:
    returned = adapter.returned[finding.case] if isinstance(adapter, Device) else None
    problem = returned.problem if returned else Problem(parse_case(finding.case), adapter.dialect)
    expectation = Expectation(problem, adapter.arithmetic(problem), one_reading=one_reading)
    notes = [f"{adapter.name}: {finding.kind}", *finding_lines(finding)]
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in returned.files.items() if returned else ():
        (folder / OUTPUTS).mkdir(exist_ok=True)
        (folder / OUTPUTS / name).write_bytes(data)
    with suppress(Inexpressible):
        # In another dialect the same attributes may mean something else, so the model gets ONNX's own answer.
        model = write_onnx_test(problem if adapter.dialect == "onnx" else Problem(problem.case), folder)
        notes += ["", *onnx.printer.to_text(model).splitlines()[:40]] if adapter.dialect == "onnx" else []
    script = repro_script(adapter, expectation, "\n".join(line[:400] for line in notes))
    for name, text in {"repro.py": script, **adapter.extra_files(expectation)}.items():
        (folder / name).write_text(text, encoding="utf-8")


def write_onnx_test(problem: Problem, folder: Path) -> onnx.ModelProto:
    """model.onnx and test_data_set_0/, as in ONNX's own tests. An invalid case has no outputs."""
    model, inputs = to_onnx(problem)
    data = folder / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    answers = {} if problem.invalid else problem.solve(problem.context())
    with np.errstate(all="ignore"):
        outputs = {name: answer.value.astype(numpy_dtype(problem.outputs[name])) for name, answer in answers.items()}
    for prefix, tensors in (("input", inputs), ("output", outputs)):
        for position, (name, array) in enumerate(tensors.items()):
            onnx.save_tensor(numpy_helper.from_array(np.asarray(array), name), data / f"{prefix}_{position}.pb")
    return model
