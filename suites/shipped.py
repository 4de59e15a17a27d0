"""The plug-in by which `convform run` names the suites, wherever they are installed.

xdist repeats a run's arguments on other machines, so they cannot hold a path of this installation.
"""

import pytest

from .options import SUITES


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    early_config.known_args_namespace.confcutdir = str(SUITES)  # or pytest lists every folder above them
    args.insert(0, str(SUITES))
