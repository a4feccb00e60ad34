"""The docs' examples run, and the reference keeps in step with the code."""

import re

import pytest

import benchlog
from benchlog import cli
from benchlog.config import config_loader
from benchlog.config.settings import Config
from tests.support.project import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
REFERENCE = (REPOSITORY / "docs/reference.md").read_text()


def examples(language, pages=PAGES):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.S | re.M)
    return [pytest.param(code, id=page.stem) for page in pages for code in pattern.findall(page.read_text())]


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_record(project, code):
    assert project.python(code, prelude="", DEV="NULL", BENCHLOG_DROP_IN="1").stderr == ""
    assert {line["status"] for line in project.export()} == {"ok"}


@pytest.mark.parametrize("code", examples("yaml", [REPOSITORY / "docs/reference.md"]))
def test_the_config_example_loads(tmp_path, code):
    (tmp_path / config_loader.FILE_NAME).write_text(code)
    assert config_loader.load(tmp_path, {}) != Config()
    assert all(re.search(rf"^{key}:", code, re.M) for key in Config.__dataclass_fields__)


@pytest.mark.parametrize("code", examples("json", [REPOSITORY / "docs/reference.md"]))
def test_the_export_example_imports(project, code):
    project.benchlog("import", "-", input=code)
    assert project.export()[0]["value"] == 0.212


def test_every_command_option_variable_and_public_name_is_documented():
    def options(parser):
        for action in parser._actions:
            yield from action.option_strings
            for child in action.choices.values() if isinstance(action.choices, dict) else ():
                yield from options(child)

    source = "".join(path.read_text() for path in (REPOSITORY / "benchlog").rglob("*.py"))
    wanted = {*cli.COMMANDS, *options(cli.build_parser(list(cli.COMMANDS)))} - {"-h", "--help", "--version"}
    wanted |= set(re.findall(r"(?<=\")(?:BENCHLOG|INFLUXDB|GRAFANA)_[A-Z_]+", source))
    assert {word for word in wanted if not re.search(rf"`{word}\b", REFERENCE)} == set()
    everything = "".join(page.read_text() for page in PAGES)
    assert {name for name in benchlog.__all__ if f"`{name}" not in everything} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
