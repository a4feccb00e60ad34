import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlog import config
from benchlog.errors import BenchlogError
from tests.support.project import one_line


def load(folder, content):
    (folder / "benchlog.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return config.load(folder, {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_stays_text_in_any_encoding(tmp_path, encoding):
    loaded = load(tmp_path, "machines:\r\n  1234e56: no\r\n  a: café\r\n".encode(encoding))
    assert loaded.machines == {"1234e56": "no", "a": "café"}


@pytest.mark.parametrize("content", ["", "# nothing\n", "machines:\n", "---\n"])
def test_an_empty_file_is_the_defaults(tmp_path, content):
    assert load(tmp_path, content) == config.Config()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\nmachnes: {}", 'line 2: unknown key "machnes"; did you mean "machines"'),
        ("machines:\n\ta: b", "line 2: .*indent with spaces"),
        ("machines:\n  a: b\n  a: c", 'line 3: "a" is also on line 2'),
        ("machines: [a]", "line 1: machines takes lines"),
        ("machines: &a {<<: *a}", "line 1"),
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


def test_a_wrong_file_does_not_cost_a_run(project, influx):
    project.write("benchlog.yaml", "machnes: {}")
    assert "line 1" in one_line(project.python("log_event_instant('n', 1)", **influx.env).stderr)
    assert influx.values("bench", "n") == [1]


@given(st.lists(st.sampled_from([*config.Config.__dataclass_fields__, *":\n -[]{}&*!a1%\"'\\?,|", ": ", "  ", "<<"])))
def test_fuzzed_files_give_a_config_or_a_clear_error(tmp_path, parts):
    with contextlib.suppress(BenchlogError):
        assert isinstance(load(tmp_path, "".join(parts)), config.Config)
