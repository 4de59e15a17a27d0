"""Check the pad, conv and pool nodes of an ONNX model on backends.

Each node, and each chain with a Pad or Slice before it or a Slice after it, runs alone with the model's shapes,
types and opset, on generated data. The model itself is never run.
"""

import re
from collections.abc import Sequence

import pytest

from ..oracle.errors import UserError
from ..oracle.onnx_import import survey
from ..oracle.recipes import RECIPES
from ..reports.nodes import model_lines, save_nodes
from ..reports.summary import one_line, run_lines
from ..suites.ledger import exit_status
from ..suites.models import check, sites_of
from ..suites.options import OPTIONS, options_from
from ..suites.search.referee import Referee
from ..suites.standalone import Sitting
from ._shared import Parser, user_path

_SHARED = ("--backend", "--backend-option", "--python", "--op", "--seed", "--known", "--one-reading", "--results")
_SIZE = r"\s*\d{1,18}\s*"


def main(arguments: Sequence[str]) -> int:
    parser = Parser("model", __doc__)
    parser.add_argument("model", type=user_path, metavar="NET.onnx")
    shape_help = "a tensor's shape (x=1,3,224,224) or a symbolic size (batch=1); repeatable"
    parser.add_argument("--shape", action="append", default=[], metavar="NAME=SIZES", help=shape_help)
    size_help = "stands for every other size that the inputs leave open or that depends on data"
    parser.add_argument("--default-size", type=int, metavar="N", help=size_help)
    recipe_help = f"the data to use in place of the usual three recipes; repeatable ({', '.join(RECIPES)})"
    parser.add_argument("--recipe", action="append", type=str.lower, choices=RECIPES, metavar="NAME", help=recipe_help)
    for name in _SHARED:
        parser.add_argument(name, **OPTIONS[name])
    given = parser.parse_args(arguments)
    if given.default_size is not None and not 0 < given.default_size < 2**62:
        parser.error("--default-size must be a size from 1 up")
    options = options_from(**vars(given))
    found = survey(given.model, dict(map(_shape, given.shape)), given.default_size)
    found.cases = {case: names for case, names in found.cases.items() if options.selects(case.ops)}
    chains = sum(len(names) for case, names in found.cases.items() if len(case.nodes) > 1)
    counts = f"{found.nodes:,} pad, conv and pool nodes and {chains:,} chains, as {len(found.cases):,} distinct cases"
    print(f"{one_line(str(given.model))}: {counts}", flush=True)
    if not found.cases:
        print(*model_lines([], found.unchecked, []), "Nothing could be checked.", sep="\n")
        return pytest.ExitCode.NO_TESTS_COLLECTED
    referees = [Referee(adapter, options.python, one_reading=options.one_reading) for adapter in options.adapters]
    try:
        for referee in referees:  # a backend that cannot start says so before any work is done
            referee.worker.describe()
        sites, runs = sites_of(found, [adapter.dialect for adapter in options.adapters], options.seed), []
        for referee in referees:
            sitting = Sitting(referee, options, {"model": given.model.name, "known": given.known})
            check(sitting, sites, given.recipe or (), options.seed, found.dynamic)
            run, folder = sitting.ledger.run, sitting.ledger.folder
            save_nodes(list(sites.values()), found.unchecked, referee.adapter.name, folder)
            print(f"\n== {one_line(referee.adapter.name)}", *run_lines(run, folder), sep="\n", flush=True)
            runs.append(run)
    finally:
        for referee in referees:
            referee.worker.stop()
    backends = [adapter.name for adapter in options.adapters]
    print("\n== nodes", *model_lines(list(sites.values()), found.unchecked, backends), sep="\n")
    return exit_status(runs)


def _shape(text: str) -> tuple[str, tuple[int, ...]]:
    match = re.fullmatch(rf"(.+)=\s*[\[(]?({_SIZE}(?:[,xX]{_SIZE})*)[\])]?\s*", text, re.DOTALL)
    if match is None:
        raise UserError(f"Write --shape as NAME=1,3,224,224 or, for a symbolic size, NAME=1; not {text!r}.")
    return match[1].strip(), tuple(map(int, re.findall(r"\d+", match[2])))
