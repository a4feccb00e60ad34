"""Each tool reads a lock file that it has made itself. Their index is a local server."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchlog.sides.environment import locks
from tests.support.wheels import Index

pytestmark = pytest.mark.usefixtures("few_pairs")
BACKEND = """import zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/fromgit-1.0-py3-none-any.whl", "w") as wheel:
        wheel.write("fromgit.py")
        wheel.writestr("fromgit-1.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: fromgit\\nVersion: 1.0\\n")
        wheel.writestr("fromgit-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("fromgit-1.0.dist-info/RECORD", "fromgit.py,,\\n")
    return "fromgit-1.0-py3-none-any.whl"
build_editable = build_wheel
"""
OF_GIT = """[project]
name = "fromgit"
version = "1.0"
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
PROJECT = """[project]
name = "app"
version = "1"
requires-python = ">=3.10"
dependencies = [
    "fromgit @ git+{git}@{commit}#subdirectory=python",
    "marked=={version}; python_version >= '3.11'",
    "other==2.0; python_version < '3.11'",
]
optional-dependencies.fast = ["extra=={version}"]
[tool]
uv.index = [{{ url = "{url}", default = true }}]
poetry.source = [{{ name = "own", url = "{url}" }}]
poetry.group.dev.dependencies.marked = {{ version = "*", markers = "sys_platform == 'linux'" }}
pdm.source = [{{ name = "pypi", url = "{url}" }}]
"""
PIPFILE = """source = [{{ name = "own", url = "{url}", verify_ssl = false }}]
[packages]
fromgit = {{ git = "{git}", ref = "{commit}", subdirectory = "python" }}
marked = {{ version = "=={version}", markers = "python_version >= '3.11'" }}
[fast]
extra = {{ version = "=={version}", extras = ["more"] }}
"""
GIT_ADDRESS = "https://127.0.0.1:9/mono.git"
"""PDM takes no file: address, so git is told to read a folder in place of this one."""
LOCKING = {
    "uv.lock": "uv lock",
    "poetry.lock": "poetry lock",
    "pdm.lock": "pdm lock -G :all",
    "Pipfile.lock": "pipenv lock --categories packages,fast",
}


@pytest.fixture
def index(project, tmp_path):
    index = Index(project)
    for name, cost in (("marked", 2), ("extra", 4), ("other", 0)):
        index.publish(name, "0.5", "COST = 100")
        index.publish(name, "1.0")
        index.publish(name, "1.1")
        index.publish(name, "2.0", f"COST = {cost}")
        (index.folder / name).mkdir()
        for wheel in index.folder.glob(f"{name}-*"):
            (index.folder / name / wheel.name).hardlink_to(wheel)
    project.env |= {"HOME": str(tmp_path), "VIRTUAL_ENV": str(index.venv), "PDM_CHECK_UPDATE": "0"}
    project.env |= {"POETRY_KEYRING_ENABLED": "0", "POETRY_SYSTEM_GIT_CLIENT": "1"}
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=index.folder)
    ) as s:
        threading.Thread(target=s.serve_forever, daemon=True).start()
        index.url = f"http://127.0.0.1:{s.server_port}/"
        yield index
        s.shutdown()


def checked(project, status):
    (result,) = project.json("check", "--confirm", status=status)["results"]
    return result | {"note": "; ".join(result["notes"])}


@pytest.mark.parametrize("lock", LOCKING)
def test_the_base_gets_its_git_revision_its_marked_version_and_its_extra(project, index, tmp_path, lock):
    (source := tmp_path / "mono/python").mkdir(parents=True)
    (source / "backend.py").write_text(BACKEND)
    (source / "pyproject.toml").write_text(OF_GIT)
    git = functools.partial(project.git, "-C", str(source.parent))
    index.commit({"notes": ""}, uses="fromgit marked extra")
    git("init")
    project.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": f"url.{source.parent.as_uri()}.insteadOf"}
    project.env |= {"GIT_CONFIG_VALUE_0": GIT_ADDRESS}
    for version, cost in (("1.0", 0), ("2.0", 1)):
        (source / "fromgit.py").write_text(f"COST = {cost}")
        git("add", ".")
        git("commit", "-m", version)
        values = {"git": GIT_ADDRESS, "commit": git("rev-parse", "HEAD").strip(), "url": index.url}
        name, text = ("Pipfile", PIPFILE) if lock == "Pipfile.lock" else ("pyproject.toml", PROJECT)
        if lock != "pdm.lock":  # PDM locks one version of a package at a time.
            text = text.replace("other==2.0", "marked==0.5")
        project.write(name, text.format(version=version, **values))
        project.execute(LOCKING[lock].split(), PIP_NO_INDEX=None, PIP_FIND_LINKS=None)
        index.commit({each: (project.folder / each).read_text() for each in (lock, name)})
    index.install("marked==2.0", "extra==2.0", f"fromgit @ git+{values['git']}#subdirectory=python")
    index.record()
    result = checked(project, 1)
    assert (result["evidence"], result["baseline"], result["value"]) == ("paired", 1, 8)


@pytest.mark.parametrize(("installed", "status"), [("2.0", 1), ("0.5", 0)])
def test_of_conflicting_extras_the_installed_one_is_compared(project, index, installed, status):
    text = """[project]
        name = "app"
        version = "1"
        requires-python = ">=3.11"
        optional-dependencies = {{ old = ["extra==0.5"], new = ["extra>={}"] }}
        [tool.uv]
        conflicts = [[{{ extra = "old" }}, {{ extra = "new" }}]]"""
    index.commit({"pyproject.toml": text.format("1.0")}, uses="extra")
    for resolution in ("lowest", "highest"):
        project.execute(["uv", "lock", "--default-index", index.url, "--resolution", resolution])
        index.commit({"uv.lock": (project.folder / "uv.lock").read_text()})
    project.write("library.py", (project.folder / "library.py").read_text() + "\nSECONDS += 0\n")  # So it is measured.
    project.git("commit", "--amend", "--no-edit", "library.py")
    index.install(f"extra=={installed}")
    index.record()
    assert checked(project, status)["baseline"] == (1 if status else 101)


def test_a_lock_that_its_tool_refuses_is_no_pass(project, index):
    for revision in ("abc", "def"):
        source = f'source = {{type = "git", reference = "{revision}"}}'
        index.commit({"poetry.lock": f'[[package]]\nname = "extra"\nversion = "1.1"\n{source}'}, uses="extra")
    index.install("extra==1.1")
    index.record()
    assert 'poetry.lock differs and could not be read: "poetry export" failed' in checked(project, 2)["note"]


@pytest.mark.parametrize(
    ("edit", "pins"),
    [(("1.0", "2.0"), ["dep==1.0"]), (("1.0'", "2.0'\nsource = {git = 'x'}"), None), (("'a'", "'b'"), None)],
)
def test_without_its_tool_a_lock_gives_pins_only_if_nothing_but_versions_differ(edit, pins):
    lock = "[[package]]\nname = 'dep'\nversion = '1.0'\nmarkers = 'a'"
    assert locks.updated_versions(lock.encode(), [lock.replace(*edit).encode()]) == pins
