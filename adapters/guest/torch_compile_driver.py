"""Runs programs that are calls of torch through torch.compile, forward and backward."""

from typing import Any, Dict

import numpy as np
import torch

from .harness import TranslationError
from .torch_runtime import Run, classify, forward_of, runner, start_torch

__all__ = ["classify", "describe", "prepare"]

_SIMPLEST = {"source": "def forward(x): return [F.pad(x, (0, 1))]", "gradients": []}


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    facts = start_torch(options)
    if options.get("listing"):
        return facts
    # A machine that cannot compile is no finding about each operator. This also pays for the slow first compilation.
    try:
        prepare(_SIMPLEST, options)({"x": np.ones(2, "float32")})
    except Exception as error:
        raise RuntimeError("torch.compile does not work here: " + str(error).splitlines()[0]) from None
    return facts


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Run:
    torch.compiler.reset()  # after eight compilations of one function it would run eagerly
    forward = forward_of(code, options)
    dynamic = True if options["dynamic"] == "on" else None
    compiled = torch.compile(
        lambda tensors: (forward(**tensors), torch.compiler.is_compiling()), fullgraph=True, dynamic=dynamic
    )

    def checked(**tensors: Any) -> Any:
        results, was_compiled = compiled(tensors)
        if not was_compiled:
            raise TranslationError("it ran eagerly; unset TORCH_COMPILE_DISABLE and TORCHDYNAMO_DISABLE.")
        return results

    return runner(checked, code["gradients"], options["device"])
