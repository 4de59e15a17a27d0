"""Runs requests on a program in any language, over the wire protocol on its standard input and output."""

import contextlib
import os
import shlex
import subprocess
import threading
import time
from typing import Any, Callable, Dict, List, Sequence

from .harness import Failure
from .wire import decode, encode, read_frame

PROGRAMS: List[Any] = []


def describe(options: Dict[str, str]) -> Dict[str, Any]:
    return launch(shlex.split(options["command"]), options)


def launch(command: Sequence[str], options: Dict[str, str]) -> Dict[str, Any]:
    """Start the program, and return its first reply."""
    folder = options["folder"] if os.path.isdir(options.get("folder", "")) else None
    try:
        PROGRAMS.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder))
    except OSError as error:
        raise RuntimeError("{}: {}. Check its path.".format(command[0], error.strerror)) from None
    # A child of the program may hold the pipe open after the program has died.
    threading.Thread(target=_end_with, args=(PROGRAMS[-1], 1), daemon=True).start()
    reply = _exchange({"describe": options})
    if "error" in reply or "version" not in reply:
        raise RuntimeError(reply.get("error", 'its first reply has no "version"; see the wire protocol.'))
    return reply


def prepare(code: Dict[str, Any], options: Dict[str, str]) -> Callable[[Dict[str, Any]], Any]:
    def run(inputs: Dict[str, Any]) -> Any:
        reply = _exchange(dict(code, inputs=inputs, options=options))
        if reply.get("failure") in ("refused", "unsupported", "crash"):
            raise Failure(reply["failure"], str(reply.get("message", "")))
        try:
            for name, array in reply.get("inputs", {}).items():
                inputs[name][...] = array  # so that a change to an input shows
            return reply["results"]
        except (AttributeError, KeyError, TypeError, ValueError):
            raise Failure("crash", "it sent a malformed reply with the keys " + ", ".join(reply)) from None

    return run


def _exchange(message: Dict[str, Any]) -> Dict[str, Any]:
    program = PROGRAMS[-1]
    with contextlib.suppress(BrokenPipeError):  # reading tells why
        program.stdin.write(encode(message))
        program.stdin.flush()
    try:
        return dict(decode(*read_frame(program.stdout)))
    except EOFError:
        _end_with(program, 0)
        raise
    except Exception as error:
        raise Failure("crash", "it sent a malformed message: {}".format(error)) from None


def _end_with(program: Any, delay: float) -> None:
    """End as the program does, so that its status and last words are reported like any worker's."""
    status = program.wait()
    time.sleep(delay)
    if status < 0:
        os.kill(os.getpid(), -status)
    os._exit(status if status >= 0 else 128 - status)
