"""What each kind of file declares."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlog.sides.environment import declarations

FILES = {
    "requirements/ci.txt": "# pins\n-r base.txt\n-e .\nSome_Dep[fast]==1.0 \\\n    --hash=sha256:00  # via x\n",
    "pylock.ci.toml": '[[packages]]\nname = "some-dep"\nversion = "1.0"\nmarker = "\'ci\' in dependency_groups"\n',
    "pyproject.toml": '[project]\nname = "own"\n[project.optional-dependencies]\na = ["some-dep==1.0"]\nb = ["own[a]"]',
    "setup.cfg": "[options]\ninstall_requires =\n  some-dep == 1.0  # why\n",
    "setup.py": "needs = ['some-dep==1.0']\nsetup(install_requires=needs)",
}


def read(name, content):
    (declared,) = declarations.read(name, {name: content, "requirements/base.txt": b""}.get).values()
    return declared


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(("line_end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")])
def test_each_file_gives_its_pin_however_it_was_saved(name, line_end, encoding):
    declared = read(name, FILES[name].replace("\n", line_end).encode(encoding))
    ((package, (text,)),) = declared.requirements.items()
    assert (package, text[-5:], declared.not_understood, declared.options) == ("some-dep", "==1.0", set(), [])


def test_addresses_and_indexes():
    text = "-f wheels\n--no-index\n../vendor/dep-1.0-py3-none-any.whl\n-e git+https://git.example/a@v1#egg=a\nhttps://x"
    declared = read("bench/requirements.txt", text.encode())
    assert declared.requirements == {
        "dep": {"dep @ checkout:/vendor/dep-1.0-py3-none-any.whl"},
        "a": {"a @ git+https://git.example/a@v1#egg=a"},
    }
    assert declared.options == [("--find-links", "checkout:/bench/wheels"), ("--no-index", "")]
    assert declared.not_understood == {"https://x"}


@given(st.sampled_from(sorted(FILES)), st.integers(0, 200), st.integers(0, 20), st.binary(max_size=6))
def test_a_damaged_file_is_read_or_marked_and_never_raises(name, start, length, damage):
    content = FILES[name].encode()
    declared = read(name, content[:start] + damage + content[start + length :])
    assert all(isinstance(text, str) for texts in declared.requirements.values() for text in texts)
