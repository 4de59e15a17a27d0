"""Judge backends against the oracle.

Options that are not listed here go to pytest, such as -n 2, -k Conv and --junitxml=FILE.
"""

import os
from collections.abc import Sequence

from ._shared import Parser


def main(arguments: Sequence[str]) -> int:
    import pytest

    from ..suites.options import OPTIONS

    if {"-h", "--help"} & set(arguments):
        parser = Parser("run", __doc__)
        for name, settings in OPTIONS.items():
            parser.add_argument(name, **settings)
        parser.print_help()
        return 0
    # The folder that we are in may have its own conftest.py, plug-ins and options, a --backend among them.
    isolated = (f"--config-file={os.devnull}", "--rootdir=.", "--noconftest", "--disable-plugin-autoload")
    plugins = ("-p", "convform.suites.plugin", "-p", "convform.suites.shipped", "-p", "xdist", "-p", "no:cacheprovider")
    os.environ.pop("PYTEST_ADDOPTS", None)
    return int(pytest.main([*isolated, *plugins, "--import-mode=importlib", *arguments]))
