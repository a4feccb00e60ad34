"""Which functions a diff touches, from git's own output."""

from hypothesis import given
from hypothesis import strategies as st

from benchlog.git import parse_patch
from benchlog.workspace import git_in


def test_lines_and_renames_are_read_and_comments_are_not_changes(project):
    body = "".join(f"line_{n} = {n}\n" for n in range(1, 21))
    project.commit()
    project.write("old é name.py", body)
    project.write("text.py", 'a = """\n-- x\n"""\n')
    project.git("add", ".")
    project.commit()
    project.git("mv", "old é name.py", "new.py")
    project.write("new.py", "# A comment.\n\n" + body.replace("line_5 = 5\n", "").replace("= 9", "= 90"))
    project.write("text.py", 'a = """\n++ y\n"""\n')
    diff = git_in(project.folder).changed_lines("HEAD")
    assert diff.renamed == {"old é name.py": "new.py"}
    assert (diff.removed, diff.added) == ({"old é name.py": [5, 9], "text.py": [2]}, {"new.py": [10], "text.py": [2]})


@given(st.lists(st.sampled_from(["diff --git", "@@ -1 +2,3 @@", "--- a", "+++ b", "+x", "-", "rename to c", "@@", ""])))
def test_any_text_is_read(lines):
    diff = parse_patch("\n".join(lines))
    assert sum(map(len, diff.added.values())) <= lines.count("+x") + lines.count("+++ b")
