"""Thin commands. Each is a module here with a `main(arguments) -> int`; its docstring's first line is its help."""

import ast
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path

INTERRUPTED, BROKEN, USAGE_ERROR = 2, 3, 4  # exit statuses, as in pytest


def main(arguments: Sequence[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    commands = {path.stem.replace("_", "-"): path for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}
    if name in ("-h", "--help", "help"):
        print("usage: convform COMMAND [options]\n\nA conformance suite for padding, convolution and pooling.\n")
        for command, path in commands.items():  # read, not imported, so that help is instant
            print(f"  {command:<13}{str(ast.get_docstring(ast.parse(path.read_bytes()))).splitlines()[0]}")
        print("\n`convform COMMAND --help` lists a command's options.")
        return 0
    if name == "--version":
        from importlib.metadata import version  # which takes as long as all the rest of --help

        print(f"convform {version('convform')}")
        return 0
    if name not in commands:
        hint = next((f"did you mean {close}?" for close in get_close_matches(name, commands)), "see convform --help.")
        print(f"ERROR: Unknown command {name!r}; {hint}", file=sys.stderr)
        return USAGE_ERROR
    from ._shared import guarded

    return guarded(import_module(f".{commands[name].stem}", __name__).main, rest)
