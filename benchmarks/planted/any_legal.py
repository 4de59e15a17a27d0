"""A backend that hands each model to one of the legal variants that need no declaration."""

import zlib

import onnx

from .correct import Correct
from .correct.graph import read_graph
from .registry import all_variants

VARIANTS = [variant.implementation for variant in all_variants().values() if variant.declares is None]


def prepare(model: onnx.ModelProto) -> Correct:
    return VARIANTS[zlib.crc32(model.SerializeToString()) % len(VARIANTS)](read_graph(model))
