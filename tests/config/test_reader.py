import contextlib
import json
import re

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from benchlog.config import config_loader
from benchlog.config.settings import Config, HighSD, Rule
from benchlog.config.validation import schema as current_schema
from benchlog.errors import BenchlogError
from tests.support.project import REPOSITORY, one_line


def load(folder, content):
    (folder / "benchlog.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return config_loader.load(folder, {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_stays_text_in_any_encoding(tmp_path, encoding):
    loaded = load(tmp_path, "machines:\r\n  1234e56: no\r\n  a: café\r\n".encode(encoding))
    assert loaded.machines == {"1234e56": "no", "a": "café"}


@pytest.mark.parametrize("content", ["", "# nothing\n", "machines:\n", "---\n"])
def test_an_empty_file_is_the_defaults(tmp_path, content):
    assert load(tmp_path, content) == Config()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\nmachnes: {}", 'line 2: unknown key "machnes"; did you mean "machines"'),
        ("machines:\n\ta: b", "line 2: .*indent with spaces"),
        ("machines:\n  a: b\n  a: c", 'line 3: "a" is also on line 2'),
        ("rules:\n- mute: maybe", 'line 2: mute is "maybe"; write true or false'),
        ("rules:\n- warmup: -1", 'line 2: warmup is "-1"; write a number, 0 or more'),
        ("suite:\n  order: any", "line 2: order is \"any\"; write 'priority' or 'shuffled'"),
        ("suite:\n  after:\n    a: {needs: push}", 'line 3: a needs the key "run"'),
        ("title: [a]", "line 1: title takes one value"),
        ("machines: [a]", "line 1: machines takes lines"),
        ("machines: &a {<<: *a}", "line 1"),
        ("benchmarks:\n  a:\n    setup: make", 'line 3: .*no "run"'),
        ("benchmarks:\n  a:\n    run: x\n    timeout: soon", "line 4: .*write a time"),
        ("benchmarks:\n  a:\n    patterns:\n      step: took", "line 4: .*one {}"),
        ("benchmarks:\n  a:\n    patterns:\n      step: {regex: '(('}", "line 4: the regex is wrong"),
        ("benchmarks:\n  a: {matrix: {N: [1, 2]}, baseline: {N: 3}}", "line 2: the baseline is not a variant"),
        ("benchmarks:\n  a: {matrix: {N: []}}", "line 2: give N"),
        ("benchmarks:\n  a: {env: {A B: 1}}", "line 2: .*cannot be a variable"),
        ("benchmarks:\n  a: {cpus: 3-1}", "line 2: .*numbers of CPUs"),
        ("suite:\n  after:\n    a: {run: x, needs: b}", 'needs "b", which is no step'),
        ("suite:\n  after:\n    a: {run: x, needs: b}\n    b: {run: x, needs: a}", "need each other"),
        ("deadlines:\n  a: 01/02/2027", "line 2: .*write a date"),
        pytest.param(
            "x-n: &n [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]\nbenchmarks:\n  a: {matrix: {A: *n, B: *n, C: *n, D: *n, E: *n}}",
            "over 1,000 variants",
            id="matrix",
        ),
        pytest.param("[" * 5000, "nests deeper", id="deep"),
        pytest.param("#" * (2 << 20), "over the limit", id="large"),
        pytest.param(
            "x-0: &a0 {k: v}\n"
            + "".join(f"x-{n}: &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 9)}]}}\n" for n in range(1, 30))
            + "machines: *a29",
            "aliases",
            id="aliases",
        ),
    ],
)
def test_a_wrong_file_gives_its_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(BenchlogError, match=message):
        load(tmp_path, content)


def test_short_forms_nulls_and_anchors(tmp_path):
    text = """
        x-usual: &usual {run: make, notify: U01, timeout: 2m, env: , matrix: {N: [0, null]}}
        benchmarks: {x-ray: {<<: *usual, patterns: {a: "a {}", b: {regex: (b), better: HIGHER}}}, bare: }
        rules: {high_sd: yes, accept: 1234e56, mute: Off}
    """
    loaded = load(tmp_path, text)
    xray = loaded.benchmarks["x-ray"]
    assert (xray.notify, xray.timeout, xray.env, xray.matrix) == (("U01",), 120, {}, {"N": ("0", "null")})
    assert (xray.patterns["a"].text, xray.patterns["b"].better, loaded.benchmarks["bare"].run) == ("a {}", "higher", "")
    assert loaded.rules == (Rule(high_sd=HighSD(), accept=("1234e56",), mute=False),)


@pytest.mark.parametrize(
    ("text", "needs_pydantic"),
    [
        ("machines: {found: box}\nrules: [{metric: m, warmup: 2}, {metric: other, warmup: 1}, {mute: true}]", False),
        ("x-a: &a {warmup: ' 2'}\nmachines: {found: box}\nrules: *a", True),
    ],
)
def test_an_exit_takes_plain_settings_without_pydantic_and_others_with_it(project, text, needs_pydantic):
    project.write("benchlog.yaml", text)
    project.python("for value in (1, 2, 3): log_event_instant('m', value)", BENCHLOG_MACHINE="found")
    assert [(line["machine"], line["warmup"]) for line in project.export()] == [("box", 2)]
    loads = (
        "import pathlib, sys; from benchlog.config import config_loader as c; c.load_for_storing(pathlib.Path(), {})"
    )
    assert project.python(f"{loads}; print('pydantic' in sys.modules)").stdout == f"{needs_pydantic}\n"


def test_a_wrong_file_does_not_cost_a_run(project, influx):
    project.write("benchlog.yaml", "machnes: {}")
    assert "line 1" in one_line(project.python("log_event_instant('n', 1)", **influx.env).stderr)
    assert influx.values("bench", "n") == [1]


@given(st.lists(st.sampled_from([*Config.__dataclass_fields__, *":\n -[]{}&*!a1%\"'\\?,|", ": ", "  ", "<<"])))
def test_fuzzed_files_give_a_config_or_a_clear_error(tmp_path, parts):
    with contextlib.suppress(BenchlogError):
        assert load(tmp_path, "".join(parts)).machines == config_loader.load_for_storing(tmp_path, {}).machines
    with contextlib.suppress(BenchlogError):
        assert isinstance(config_loader.load_for_storing(tmp_path, {}), Config)


def test_the_published_schema_is_current_and_agrees_with_the_reader(tmp_path):
    schema = json.loads((REPOSITORY / "docs/benchlog.schema.json").read_text())
    assert schema == current_schema(), 'run "make schema"'
    pages = [(REPOSITORY / f"docs/{name}.md").read_text() for name in ("reference", "board", "suite")]
    examples = [code for page in pages for code in re.findall(r"^```yaml\n(.*?)^```", page, re.S | re.M)]
    for text in [*examples, (REPOSITORY / "examples/benchlog.yaml").read_text()]:
        assert load(tmp_path, text) != Config()
        jsonschema.validate(json.loads(json.dumps(yaml.safe_load(text), default=str)), schema)
    for wrong in ({"benchmarks": {"a": {"runn": "x"}}}, {"suite": {"order": "any"}}, {"suite": {"after": {"a": {}}}}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, schema)
