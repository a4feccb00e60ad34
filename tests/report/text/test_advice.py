"""Every command and rule that is printed works when pasted, whatever the benchmark's name."""

import re
import subprocess

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from benchlog.model.words.quotes import option, yaml_text
from tests.support.graph import Graph

NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=8)


@given(NAMES)
@settings(max_examples=60)
def test_a_name_comes_through_a_shell_and_through_yaml(name):
    words = option("--only", name)
    passed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {words}"]).decode().split("\0")[:-1]
    assert passed == ([f"--only={name}"] if name.startswith("-") else ["--only", name])
    assert words.isprintable() and yaml.safe_load(yaml_text(name)) == name


@pytest.mark.parametrize("name", ["t.py::test_a[x y-$HOME]", "-a|b ```c``` @me #1 'q'"])
def test_the_advice_of_changes_can_be_pasted_from_a_terminal_and_from_markdown(project, name):
    graph = Graph(project.folder)
    graph.commits("main", [1, None] * 8 + [2, None] * 6)
    project.load(line | {"benchmark": name} for line in graph.write().lines())
    markdown = project.benchlog("changes", "--by-commit", "--markdown").stdout
    command, rules = (code for _, code in re.findall(r"^(```+)\w+\n(.*?)\n\1$", markdown, re.S | re.M))
    terminal = project.benchlog("changes", "--by-commit").stdout
    assert command in terminal and f"\n{rules}\n" in terminal
    refusal = project.execute(["bash", "-c", command], status=2).stderr
    assert f'cannot run "{name}"' in refusal  # It was imported, so there is no command to measure.
    project.write("benchlog.yaml", f"title: ours\n{rules}\n")
    assert project.json("changes", "--by-commit")[0]["state"] == "accepted"
