"""The docs' examples run, and the reference keeps in step with the code."""

import re

import pytest

import benchlog
from benchlog import cli
from benchlog.config import config_loader
from benchlog.config.settings import Config
from tests.support.project import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])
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


def test_every_command_variable_and_public_name_is_documented():
    assert {command for command in cli.COMMANDS if f"`{command}`" not in REFERENCE} == set()
    source = "".join(path.read_text() for path in (REPOSITORY / "benchlog").rglob("*.py"))
    variables = re.findall(r"(?<=\")(?:BENCHLOG|INFLUXDB|GRAFANA)_[A-Z_]+", source)
    everything = "".join(page.read_text() for page in PAGES)
    assert {name for name in (*variables, *benchlog.__all__) if not re.search(rf"`\$?{name}\b", everything)} == set()


def options(parser):
    for action in parser._actions:
        if action.option_strings:
            yield action
        for child in action.choices.values() if isinstance(action.choices, dict) else ():
            yield from options(child)


def test_every_option_has_help_and_the_manuals_commands_use_only_real_ones():
    actions = list(options(cli.build_parser(list(cli.COMMANDS))))
    assert [action.option_strings for action in actions if not action.help] == []
    scripts = "".join(example.values[0] for example in examples("sh"))
    commands = re.findall(r"^benchlog (.*?)(?: -- .*|#.*)?$", scripts, re.M)
    used = set(re.findall(r"--[a-z-]+", " ".join(commands)))
    assert len(used) > 10 and used - {name for action in actions for name in action.option_strings} == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = (REPOSITORY / "README.md").read_text()
    assert [page.name for page in PAGES if page.name != "README.md" and f"{page.name})" not in readme] == []
