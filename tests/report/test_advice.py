"""Every command and rule that is printed works when pasted, whatever the benchmark's name."""

import re
import shutil
import subprocess
import unicodedata

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from benchlog import History
from benchlog.model.text import option, yaml_text
from tests.pytest_plugin.test_plugin import PYTEST
from tests.pytest_plugin.test_proving import QUIET
from tests.support import library
from tests.support.commits import line, lines, noisy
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
    project.load(each | {"benchmark": name} for each in graph.write().lines())
    markdown = project.benchlog("changes", "--by-commit", "--markdown").stdout
    command, rules = (code for _, code in re.findall(r"^(```+)\w+\n(.*?)\n\1$", markdown, re.S | re.M))
    terminal = project.benchlog("changes", "--by-commit").stdout
    assert command in terminal and f"\n{rules}\n" in terminal
    refusal = project.execute(["bash", "-c", command], status=2).stderr
    assert f'cannot run "{name}"' in refusal  # It was imported, so there is no command to measure.
    project.write("benchlog.yaml", f"title: ours\n{rules}\n")
    assert project.json("changes", "--by-commit")[0]["state"] == "accepted"


def blocks(comment, language):
    """The blocks of code in a comment, which must have none of benchlog's own words, and nothing invisible."""
    assert not re.search(r"\b(pairs?|paired|series|detectable)\b", comment, re.I), comment
    assert not [letter for letter in comment if unicodedata.category(letter) == "Cf"]
    return [code for _, code in re.findall(rf"^(```+){language}\n(.*?)\n\1$", comment, re.S | re.M)]


def paste(project, comment):
    with open(project.folder / "benchlog.yaml", "a") as file:
        file.writelines(f"{code}\n" for code in blocks(comment, "yaml"))


def test_a_slowdown_is_reproduced_by_its_command_and_accepted_for_that_change_alone(project, few_pairs, no_profiles):
    project.env |= {"BENCHMARK_LOG": "it's @a:b:c #1", "API_TOKEN": "s3cret-s3cret", "BEAM": "2"}
    project.write("benchlog.yaml", "rules:\n- min_change: 2%\n")
    library.commit(project, 1.0)
    project.git("add", "benchlog.yaml")
    library.commit(project, 1.0)
    project.git("checkout", "-b", "work")
    library.commit(project, 1.5)
    project.execute([*library.COMMAND, "--key=s3cret-s3cret"])
    comment = project.benchlog("check", "--markdown", status=1).stdout
    assert "**`it's @a:b:c #1` got worse**: `step_wall` went from 1 s to 1.5 s (+50.0%)" in comment
    (command,) = blocks(comment, "sh")
    assert "s3cret" not in comment and 'BEAM=2 python bench.py --key="$API_TOKEN"' in command
    shutil.rmtree(project.store)
    assert "+50.0%" in project.execute(["bash", "-c", command], status=1, BENCHMARK_LOG=None, BEAM=None).stdout
    paste(project, comment)
    assert project.json("check")["results"][0]["accepted"]
    project.git("checkout", "main")
    project.git("merge", "--squash", "work")
    project.git("commit", "-am", "with another hash")
    project.execute(library.COMMAND)
    assert project.json("check")["results"][0]["accepted"]
    library.commit(project, 2.0)
    project.execute(library.COMMAND)
    paste(project, project.benchlog("check", "--markdown", status=1).stdout)
    project.benchlog("check")


def test_each_failure_by_history_has_its_rule(project):
    def series(name, last, **keys):
        return [*lines(noisy(10), benchmark=name, **keys), *[line(10, last, benchmark=name, **keys)] * bool(last)]

    project.write("benchlog.yaml", "rules:\n  - {benchmark: limited, limit: 1.1}\ntitle: ours\n")
    project.load([*series("slower", 2), *series("rate", 0.5, unit="tok/s", better="higher"), *series("gone", None)])
    project.load([*series("limited", 2), *series("odd", 2, metric="tokens", unit="", better=None)])
    project.load([*series("broken", None), line(10, 1, benchmark="broken", status="failed")])
    for _ in range(2):  # Past its new limit, or with its direction, a series may still be a regression.
        paste(project, project.benchlog("check", "--markdown", status=1).stdout)
    labels = {result.benchmark: result.label for result in History(project.folder).check().results}
    assert labels == dict.fromkeys(["slower", "rate", "limited", "odd"], "accepted") | dict.fromkeys(
        ["gone", "broken"], "muted"
    )


SHARED_CAUSE = """
import library, pytest
@pytest.mark.parametrize("text", ["a b", "$HOME"])
def test_parse(benchmark, text): benchmark(library.parse)
"""
SLOWED = "def parse(): return work()\ndef work():\n    for _ in range({}): pass"


def test_tests_with_one_cause_are_one_entry_and_pytests_advice_is_for_pytest(project):
    project.env |= QUIET
    project.write("pkg/pytest.ini", "")
    project.write("pkg/test_a.py", SHARED_CAUSE)
    for size in (100, 3000):
        project.write("pkg/library.py", SLOWED.format(size))
        project.commit()
        project.git("add", "pkg")
        project.commit()
    gate = [*PYTEST, "pkg", "--benchlog-confirm", "--benchmark-max-time", "0.01"]
    printed = project.execute([*gate, "--benchlog-budget", "1ms"], status=2).stdout
    assert "--benchlog-budget" in printed and " --budget" not in printed
    command = re.search(r"root:\n(.*)", printed)[1]
    printed = project.execute(["bash", "-c", command], status=1).stdout
    assert printed.count("Why ") == printed.count("\nregressed ") == printed.count("and with it: ") == 1, printed
    comment = project.benchlog("check", "--markdown", status=1).stdout
    assert comment.count("`work` (pkg/library.py") == comment.count("got worse") == 1
    assert "`test_a.py::test_parse[a b]`" in comment and "`test_a.py::test_parse[$HOME]`" in comment
    assert blocks(comment, "sh")[0].startswith("(cd ./pkg && python -m pytest --benchlog-confirm")


def test_a_suites_failure_is_one_entry_and_the_summary_agrees_with_the_rows(project, few_pairs):
    project.write("benchlog.yaml", "benchmarks: {b: {run: python eval.py}}\nrules: [{metric: command_*, mute: true}]\n")
    script = "import benchlog\nfor name in ('loss', 'val_loss'): benchlog.log_event_instant(name, {})"
    for loss in (3, 4):
        library.commit(project, loss, "eval.py", script)
    comment = project.benchlog("run", "--against", "HEAD~1", "--markdown", status=1).stdout
    assert comment.count("got worse") == 1 and "And with it: `val_loss` +33.3%" in comment
    paste(project, comment)
    printed = project.execute(["bash", "-c", blocks(comment, "sh")[0]]).stdout
    assert "2 accepted" in printed and "as whole processes" in printed and "in turns" not in printed


def test_pairs_that_settled_nothing_are_told_without_that_word(project):
    proof = {"base": "c0009", "pairs": [[1, 1.2], [1, 0.8], [1, 1.1]], "p_value": 0.01}
    project.load([*lines(noisy(10)), line(10, 1.0, proof=proof)])
    comment = project.benchlog("check", "--no-confirm", "--markdown", status=2).stdout
    assert "could not be judged" in comment and "but could hide 5%" in comment and blocks(comment, "sh")
