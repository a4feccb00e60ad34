"""What pytest loads in every session: the options that turn benchlog on, and nothing else until one is given.

It is installed as a top-level module, since a process that has loaded benchlog takes its children into its own run.
"""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("benchlog")
    group.addoption(
        "--benchlog",
        action="store_true",
        help="record each benchmark test with benchlog; with --count too, count its instructions",
    )
    group.addoption(
        "--benchlog-confirm",
        action="store_true",
        help="also measure the tests against the base commit, and fail if one is slower or could not be judged",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, parser: pytest.Parser) -> None:
    if early_config.known_args_namespace.benchlog or early_config.known_args_namespace.benchlog_confirm:
        from benchlog.pytest_plugin import takeover

        takeover.take_over(early_config.pluginmanager, parser)
