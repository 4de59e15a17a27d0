"""List each backend with its version and devices, or the command that installs it."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from ..adapters.base import BackendError
from ..adapters.process import NotInstalled, Worker
from ..adapters.registry import backend_names, load_adapter
from ._shared import Parser

_DEVICE_FACTS = ("gpu", "device", "devices", "provider", "providers")


def main(arguments: Sequence[str]) -> int:
    parser = Parser("backends", __doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these; then it exits with 1 if one cannot run")
    parser.add_argument("--python", metavar="PATH", help="look in this interpreter's environment")
    given = parser.parse_args(arguments)
    python = given.python and os.path.expanduser(given.python)
    if python and not shutil.which(python):
        raise BackendError(f"Cannot run {python}. Give --python the path of an interpreter.")
    names = given.names or backend_names()
    width, all_ready = max(map(len, names)), True
    # Each probe imports a framework, which is mostly work for one core, and takes up to a gigabyte.
    with ThreadPoolExecutor(min((os.cpu_count() or 1) + 1, 8)) as pool:
        for name, (version, note) in zip(names, pool.map(lambda name: _probe(name, python), names), strict=True):
            print(f"{name:<{width}}  {version or '-':<14}  {note}", flush=True)
            all_ready &= bool(version)
    return int(bool(given.names) and not all_ready)


def _probe(name: str, python: str | None) -> tuple[str, str]:
    """The version and the devices, or no version and what to do."""
    try:
        adapter = load_adapter(name)
        adapter.options["listing"] = "on"  # a driver need not build anything
        with Worker(adapter, python) as worker:
            facts = worker.describe()
    except NotInstalled as error:
        return "", f"not installed: {adapter.install}" if adapter.install else str(error)
    except BackendError as error:
        return "", str(error).removeprefix(f"The backend {name} ")
    devices = next((facts[key] for key in _DEVICE_FACTS if facts.get(key)), "cpu")
    return str(facts["version"]), ", ".join(map(str, devices)) if isinstance(devices, list) else str(devices)
