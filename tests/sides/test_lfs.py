"""A side reads the data of Git LFS and not its pointer, or nothing is proven."""

import shutil

import pytest

from tests.support import library

pytestmark = pytest.mark.usefixtures("few_pairs")


@pytest.fixture
def rows(project):
    """A repository with real git-lfs, set to leave pointers. A step takes a second for each row, times a factor."""
    project.git("init", "-b", "main")
    project.git("lfs", "install", "--local", "--skip-smudge", "--skip-repo")
    project.git("lfs", "track", "*.dat")
    project.write("bench.py", library.BENCH)

    def commit(count, factor):
        project.write("rows.dat", "row\n" * count)
        project.git("add", ".")
        library.commit(project, factor, text="SECONDS = {} * len(open('rows.dat').readlines())")

    commit(10, 1)
    return commit


@pytest.mark.parametrize(("count", "factor"), [(10, 3), (30, 1)])
def test_each_side_gets_its_own_data(project, rows, count, factor):
    rows(count, factor)
    project.execute(library.COMMAND)
    (result,) = project.json("check", "--confirm", status=1)["results"]
    assert (result["baseline"], result["value"]) == (10, 30)


def test_data_that_was_never_fetched_proves_nothing(project, rows):
    rows(30, 1)
    shutil.rmtree(project.folder / ".git/lfs/objects")
    project.execute(library.COMMAND)
    (result,) = project.json("check", "--confirm", status=2)["results"]
    assert result["unproven"] and "rows.dat" in str(result["notes"]) and "git lfs fetch" in str(result["notes"])
