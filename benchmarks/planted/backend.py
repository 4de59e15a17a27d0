"""The standard ONNX entry point. The environment variable `PLANTED` names a fault or a legal variant."""

import os
from functools import cache

import onnx

from .correct import Correct
from .correct.graph import read_graph
from .registry import all_faults, all_variants


@cache
def implementation(name: str) -> type[Correct]:
    """The class registered under `name`; the correct backend for an empty name."""
    if not name:
        return Correct
    known: dict[str, type[Correct]] = {**all_faults()}
    known |= {key: variant.implementation for key, variant in all_variants().items()}
    if name not in known:
        raise LookupError(f"PLANTED={name!r} is none of all_faults() or all_variants() in {__package__}.registry")
    return known[name]


def prepare(model: onnx.ModelProto, device: str = "CPU", **kwargs: object) -> Correct:
    if not supports_device(device):
        raise NotImplementedError(f"no device {device!r}")
    return implementation(os.environ.get("PLANTED", ""))(read_graph(model))


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


# Fail at import too: an error from `prepare` alone would pass for a backend that refuses every model.
implementation(os.environ.get("PLANTED", ""))
