"""Each side's extension is built by the project's own back end, with a real compiler."""

import pytest

from tests.support.library import BENCH
from tests.support.wheels import Index, fingerprint

pytestmark = pytest.mark.usefixtures("few_pairs")
PYPROJECT = """
[build-system]
requires = ["setuptools>=70"]
build-backend = "setuptools.build_meta"
[project]
name = "library"
version = "1"
"""
SETUP = """
from setuptools import Extension, setup
setup(ext_modules=[Extension("library._cost", ["src/library/cost.c"], extra_compile_args=["-DFACTOR={}"])])
"""
SOURCE = """
#include <Python.h>
static struct PyModuleDef about = {{PyModuleDef_HEAD_INIT, "_cost"}};
PyMODINIT_FUNC PyInit__cost(void) {{
    PyObject *module = PyModule_Create(&about);
    PyModule_AddIntConstant(module, "COST", {} * FACTOR);
    return module;
}}
"""
# As many projects do, it falls back to Python in silence, so a side with no extension would still run.
MODULE = "try:\n    from library._cost import COST\nexcept ImportError:\n    COST = 1\nSECONDS = COST * {}"


@pytest.fixture
def built(project):
    index = Index(project)
    project.env |= dict.fromkeys(("PIP_NO_INDEX", "PIP_FIND_LINKS", "UV_CACHE_DIR"))
    project.git("init", "-b", "main")
    files = {"pyproject.toml": PYPROJECT, "setup.py": SETUP.format(1), "bench.py": BENCH}
    index.commit(files | {"src/library/cost.c": SOURCE.format(3), "src/library/__init__.py": MODULE.format(1)})
    return index


def install_and_record(project, built, *options):
    project.execute(["uv", "pip", "install", "--python", built.python, *options, "."])
    built.record()


def test_a_compiler_flag_is_proven_and_a_second_check_builds_nothing(project, built):
    built.commit({"setup.py": SETUP.format(4)})
    install_and_record(project, built, "--editable")
    before = fingerprint(built.venv, project.folder)
    (result,) = project.json("check", "--confirm", status=1)["results"]
    assert (result["evidence"], result["baseline"], result["value"]) == ("paired", 3, 12)
    assert fingerprint(built.venv, project.folder) == before and len(list(project.store.rglob("build.log"))) == 2

    project.git("checkout", "-b", "work", "HEAD^")
    built.commit({"setup.py": SETUP.format(4), "src/library/__init__.py": MODULE.format(0.25)})
    built.record()
    (result,) = project.json("check", "--confirm")["results"]
    assert (result["verdict"], result["value"]) == ("unchanged", 3) and not list(project.store.rglob("build.log"))


def test_a_python_change_uses_the_installed_extension_and_a_commit_that_does_not_build_keeps_its_log(project, built):
    built.commit({"src/library/cost.c": "not C"})
    built.commit({"src/library/cost.c": SOURCE.format(3)})
    install_and_record(project, built)
    (result,) = project.json("check", "--confirm", status=2)["results"]
    assert "could not build the extensions" in result["notes"][-1] and list(project.store.rglob("base/build.log"))

    project.git("checkout", "-b", "work")
    built.commit({"src/library/__init__.py": MODULE.format(1.0)})
    built.record()
    (result,) = project.json("check", "--confirm")["results"]
    assert (result["verdict"], result["baseline"]) == ("unchanged", 3) and not list(project.store.rglob("build.log"))


def test_a_new_compiler_builds_both_sides_again(project, built, tmp_path):
    """Release N of the compiler makes code that costs N, so a base from the cache would be the faster."""
    compiler = tmp_path / "cc"
    project.env["CC"] = str(compiler)
    built.commit({"src/library/cost.c": SOURCE.format("RELEASE")})
    project.git("checkout", "-b", "work")
    for release in (4, 5):
        compiler.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec echo {release}\nexec cc -DRELEASE={release} "$@"')
        compiler.chmod(0o755)
        built.commit({"src/library/cost.c": SOURCE.format(f"RELEASE /* {release} */")})
        install_and_record(project, built, "--reinstall")
        (result,) = project.json("check", "--confirm")["results"]
        assert (result["baseline"], result["value"]) == (release, release)
