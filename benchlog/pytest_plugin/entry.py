"""What pytest loads in every session: the option `--benchlog`, and nothing else until that is given.

It is installed as a top-level module, since a process that has loaded benchlog takes its children into its own run.
"""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("benchlog").addoption(
        "--benchlog",
        action="store_true",
        help="record each benchmark test with benchlog; with --count too, count its instructions",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, parser: pytest.Parser) -> None:
    if early_config.known_args_namespace.benchlog:
        from benchlog.pytest_plugin import takeover

        takeover.take_over(early_config.pluginmanager, parser)
