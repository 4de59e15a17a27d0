"""How commands take arguments and report bad ones: one line, and no traceback."""

import argparse
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from ..oracle.errors import UserError
from . import USAGE_ERROR


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(f"convform {command}", description=description, formatter_class=formatter, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help.")


def guarded(command: Callable[[Sequence[str]], int], arguments: Sequence[str]) -> int:
    try:
        return command(arguments)
    except BrokenPipeError:  # the reader, such as head, has seen enough
        return 0
    except (UserError, OSError) as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return USAGE_ERROR
    except KeyboardInterrupt:
        return 2
