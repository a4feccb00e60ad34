import json
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from benchlog.store.database import open_store
from tests.support import history, influxd
from tests.support.faults import Faulty
from tests.support.few_pairs import NO_PROFILES
from tests.support.project import Project

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A job that was started in the background ignores Ctrl-C, and so would every process that the tests send one to.
signal.signal(signal.SIGINT, signal.default_int_handler)

QUICK_FOLDERS = ("analysis", "api", "cli", "config", "importers", "model", "store")


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: run by make quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Mark the tests for "make quick": those of a few folders, and all that need no temporary folder and no browser."""
    for item in items:
        folder = item.path.relative_to(config.rootpath / "tests").parts[0]
        if folder in QUICK_FOLDERS or not {"tmp_path_factory", "browser"} & set(item.fixturenames):
            item.add_marker("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"a test may not be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def few_pairs(project):
    """The project's commands prove a slowdown with three pairs. See `support/few_pairs.py`."""
    project.has_few_pairs = True


@pytest.fixture
def no_profiles(project):
    """The project's commands do not look for a slowdown's cause."""
    project.env[NO_PROFILES] = "1"


@pytest.fixture
def store():
    with open_store(None) as opened:
        yield opened


@pytest.fixture(scope="session")
def influx_server(tmp_path_factory):
    with influxd.running(tmp_path_factory.mktemp("influxd")) as server:
        yield server


@pytest.fixture
def influx(influx_server):
    database = influx_server.fresh()
    yield database
    database.query(f"DROP DATABASE {database.name}")


@pytest.fixture
def faulty(project, influx):
    """The project's programs now deliver through a proxy that can misbehave."""
    proxy = Faulty(influx.url)
    project.env |= influx.env | {"INFLUXDB_HOST": proxy.url}
    yield proxy
    proxy.close()


@pytest.fixture(scope="session")
def team(influx_server):
    """A database with the runs of `support/history.py`. Tests only read it."""
    return history.write(influx_server.fresh(), history.runs())


@pytest.fixture
def suite(project):
    """Writes benchlog.yaml, as JSON, which is YAML too."""
    del project.env["BENCHMARK_LOG"]

    def write(benchmarks, **rest):
        entries = {name: {"run": each} if isinstance(each, str) else each for name, each in benchmarks.items()}
        project.write("benchlog.yaml", json.dumps({"benchmarks": entries} | rest))

    return write
