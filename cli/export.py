"""Freeze a seeded corpus in ONNX's test-data layout, for a device without Python.

The device runs DIR/cases/NAME/model.onnx on test_data_set_0/input_*.pb and writes DIR/outputs/NAME/output_0.pb, or
else refused.txt, unsupported.txt, crash.txt or hang.txt there. `convform judge DIR` judges them.
"""

import re
from collections.abc import Sequence
from dataclasses import asdict

from ..oracle.dtypes import DTYPES
from ..oracle.errors import UserError
from ..oracle.onnx_schema import NEWEST_OPSET
from ..suites.choosing import COUNTS, Limits, choose_cases
from ..suites.corpus import require_unused, write_corpus
from ..suites.options import OPTIONS, options_from
from ._shared import Parser, chosen, user_path

_MOST = 100_000


def main(arguments: Sequence[str]) -> int:
    parser = Parser("export", __doc__)
    parser.add_argument("folder", type=user_path, metavar="DIR", help="a new or empty folder")
    size = parser.add_mutually_exclusive_group()
    depths = ", ".join(f"{depth} is {count:,} cases" for depth, count in COUNTS.items())
    size.add_argument("--depth", default="standard", help=f"{depths} (default: standard)")
    size.add_argument("--count", type=int, metavar="N", help="the number of cases")
    for name in ("--seed", "--op"):
        parser.add_argument(name, **OPTIONS[name])
    parser.add_argument("--dtype", action="append", default=[], metavar="NAME", help="only this input type; repeatable")
    parser.add_argument("--opset", default=str(NEWEST_OPSET), metavar="[MIN-]MAX", help="such as 13 or 11-17")
    elements_help = f"in any one tensor (default: {Limits.max_elements})"
    parser.add_argument("--max-elements", type=int, default=Limits.max_elements, metavar="N", help=elements_help)
    parser.add_argument("--valid-only", action="store_true", help="leave out the cases that a device must refuse")
    given = parser.parse_args(arguments)
    options, folder = options_from(seed=given.seed, op=given.op, depth=given.depth, known="none"), given.folder
    count = COUNTS[options.depth] if given.count is None else given.count
    if not 0 < count <= _MOST:
        parser.error(f"--count must be from 1 to {_MOST}")
    dtypes = [chosen(name, DTYPES, "type") for names in given.dtype for name in names.split(",")]
    limits = Limits(options.ops, dtypes, _opsets(given.opset), given.max_elements, given.valid_only)
    require_unused(folder)
    cases = choose_cases(count, options.seed, limits)
    if not cases:
        raise UserError("No ONNX case fits this --op, --dtype, --opset and --max-elements together; relax one of them.")
    write_corpus(folder, cases, options.seed, {"count": count} | asdict(limits))
    fewer = f" (of {count:,} asked for; the limits turned the other candidates away)" * (len(cases) < count)
    print(f"{len(cases):,} cases{fewer} in {folder / 'cases'}")
    print(f"Have the device write {folder / 'outputs' / 'NAME' / 'output_0.pb'}, then run: convform judge {folder}")
    return 0


def _opsets(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(?:(\d{1,4})\s*-\s*)?(\d{1,4})\s*", text)
    if match is None or not 1 <= int(match[1] or 1) <= min(int(match[2]), NEWEST_OPSET):
        raise UserError(f"--opset must be MAX or MIN-MAX, from 1 to {NEWEST_OPSET}, such as 11-17; not {text!r}.")
    return int(match[1] or 1), min(int(match[2]), NEWEST_OPSET)
