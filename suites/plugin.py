"""The pytest plug-in. It is loaded by `-p`, never by an entry point, so that it stays out of other test runs."""

import pickle
from argparse import Namespace
from dataclasses import replace

import pytest

from ..oracle.errors import UserError
from ..oracle.spelling import nearest
from .options import OPTIONS, SUITES, Options, read_options


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("convform")
    for name, settings in OPTIONS.items():
        group.addoption(name, **settings)


@pytest.hookimpl(trylast=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> None:
    unknown = [word.partition("=")[0] for word in parser.parse_known_and_unknown_args(args)[1] if word.startswith("-")]
    if unknown:
        raise pytest.UsageError(f"Unknown option {unknown[0]}; {nearest(unknown[0], OPTIONS)}")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "chunks(budgets, ...): the arguments of search.chunks.Suite")
    paths = [(config.invocation_params.dir / argument.partition("::")[0]).resolve() for argument in config.args]
    if config.option.help or not any(SUITES.is_relative_to(path) or path.is_relative_to(SUITES) for path in paths):
        return
    from .controller import Controller
    from .runner import Runner

    try:
        runner = Runner(_options(config))
    except UserError as error:
        raise pytest.UsageError(str(error)) from None
    config.add_cleanup(runner.close)
    config.pluginmanager.register(runner, "convform-runner")
    if not hasattr(config, "workerinput") and not config.option.collectonly:
        config.pluginmanager.register(Controller(runner, config), "convform-controller")


def _options(config: pytest.Config) -> Options:
    if not hasattr(config, "workerinput"):
        return read_options(config.option)
    # An xdist worker may be on another machine, so the controller sends what it read from files.
    options = read_options(Namespace(**vars(config.option) | {"known": "none"}))
    return replace(options, **pickle.loads(config.workerinput["convform"]))
