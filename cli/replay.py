"""Run one case, given in the notation that findings print.

It takes the options of `convform run`. Known issues are off unless --known is given, so that any fault shows.
"""

from collections.abc import Sequence

from . import run
from ._shared import Parser


def main(arguments: Sequence[str]) -> int:
    parser = Parser("replay", __doc__)
    parser.add_argument("case", help="such as 'float32[1,1,7] MaxPool(kernel=[3],dilations=[2],auto_pad=SAME_UPPER)'")
    parser.add_argument("--backend", action="append", default=[], help="repeatable (default: onnxruntime)")
    given, rest = parser.parse_known_args(arguments)
    backends = [f"--backend={name}" for name in given.backend]
    return run.main([f"--case={given.case}", "--known=none", "-qq", *backends, *rest])
