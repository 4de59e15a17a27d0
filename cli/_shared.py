"""What commands share: how they take arguments, and report bad ones in one line with no traceback."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NoReturn

from threadpoolctl import threadpool_limits

from ..oracle.errors import UserError
from ..oracle.spelling import choose
from ..reports.stored import Stored, read_all
from ..reports.summary import one_line
from . import INTERRUPTED, USAGE_ERROR

RUN_HELP = "a run's folder or run.json, or a results folder for its latest runs"


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(f"convform {command}", description=description, formatter_class=formatter, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help.")


def chosen(word: str, names: Collection[str], what: str) -> str:
    try:
        return choose(word, names, what)
    except ValueError as error:
        raise UserError(str(error)) from None


def user_path(text: str) -> Path:
    """A shell leaves the ~ in --option=~/name as it is."""
    return Path(os.path.expanduser(text))


def readable_runs(path: Path, *, thin: bool = False) -> list[Stored]:
    runs, problems = read_all(path, thin=thin)
    warn(problems)
    return runs


def warn(problems: Sequence[str]) -> None:
    for problem in problems:
        print(f"WARNING: {one_line(problem, 1000)} It is left out.", file=sys.stderr)


def guarded(command: Callable[[Sequence[str]], int], arguments: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # TOML and Markdown are UTF-8, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with threadpool_limits(1):  # the matrices are small, and idle BLAS threads spin on the backend's cores
            status = command(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader, such as head, has seen enough, but that is no verdict of success
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return INTERRUPTED
    except (UserError, OSError) as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return USAGE_ERROR
    except KeyboardInterrupt:
        return INTERRUPTED
