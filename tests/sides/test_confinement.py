"""A side writes to the user's files by every route, and each byte stays as it was."""

import json
import os
import sys
from random import Random

import pytest

from tests.support import library
from tests.support.project import REPOSITORY

ROUTES = {
    "overwrite": "open(p, 'w').write('x'); assert open(p).read() == 'x' and os.path.getsize(p) == 1",
    "append": "open(p, 'a').write('x'); assert open(p).read().startswith('mine')",
    "map": "file = open(p, 'r+b'); mmap.mmap(file.fileno(), 0)[0] = 0",
    "truncate": "os.truncate(p, 1)",
    "remove": "os.path.exists(p) and os.remove(p)",
    "replace": "open(p + '.new', 'w').close(); os.replace(p + '.new', p)",
    "new folder": "os.makedirs(p + '.d/in', exist_ok=True); open(p + '.d/in/new', 'w').close()",
    "hard link": "os.link(p, new := f'{os.getpid()}.{len(os.listdir())}'); open(new, 'a').write('x')",
    "own link": "os.symlink(os.path.abspath(p), new := f'{os.getpid()}.{len(os.listdir())}'); open(new, 'w').close()",
    "real path": "open(os.path.realpath(p), 'w').close()",
    "folder's descriptor": "os.open(name, os.O_WRONLY | os.O_TRUNC, dir_fd=os.open(folder, 0))",
    "proc": "open(f'/proc/self/fd/{os.open(p, os.O_RDONLY)}', 'w').close()",
    "native": "libc = ctypes.CDLL(None); assert libc.creat(p.encode(), 0o644) >= 0",
    "child": "subprocess.run(['env', '-i', 'sh', '-c', f'cd {folder}; echo > {name}'], check=True)",
    "mode and time": "os.chmod(p, 0o600); os.utime(p, (1, 1))",
}  # fmt: skip
WRITER = """
import ctypes, mmap, os, subprocess
for route, p in {writes!r}:
    folder, name = os.path.split(p)
    try:
        exec({routes!r}[route])
    except Exception:
        if {must_work}: raise
"""
# The limit for copies is 4 GiB. This lowers it, so that the folder "large" is past it.
CHECK = """
import sys
from benchlog.sides import commit_checkout
from benchlog.cli import main
from tests.support import few_pairs
commit_checkout.MOST_BYTES = 1000
few_pairs.allow()
few_pairs.skip_profiles()
sys.exit(main(["check", "--confirm", "--strict", "--json"]))
"""


def state(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if not {".git", ".benchlog"} & set(path.parts))
    return {
        path: (path.lstat().st_mode, path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns)) for path in files
    }


@pytest.mark.parametrize("lacks", ["", "namespaces", "namespaces,landlock", "seccomp", "landlock,seccomp"])
def test_no_route_changes_the_users_files_and_the_benchmark_gets_its_verdict(project, tmp_path, lacks):
    outside, tree = tmp_path / "outside", project.folder
    ways = {
        "./linked": outside / "a",
        "./tracked": outside / "b",
        "./copied": tree / "copied",
        "./large": tree / "large",
    }
    if lacks != "landlock,seccomp":  # With neither, nothing can stop a program that names the user's own path.
        ways |= {str(tree / "absolute"): tree / "absolute", str(outside / "a/absolute"): outside / "a/absolute"}
    routes = [route for route in ROUTES if "seccomp" not in lacks or route != "mode and time"]
    writes = []
    for way, folder in ways.items():
        folder.mkdir(parents=True, exist_ok=True)
        for number, route in enumerate(routes):
            (folder / str(number)).write_text("mine" * (500 if way == "./large" else 1))
            writes.append((route, f"{way}/{number}"))
    Random(lacks).shuffle(writes)
    library.commit(project, 1)
    (tree / "linked").symlink_to(outside / "a")
    (tree / "tracked").symlink_to(os.path.relpath(outside / "b", tree))
    writer = WRITER.format(writes=writes, routes=ROUTES, must_work="seccomp" not in lacks)
    project.write("writer.py", writer)
    project.write("bench.py", library.BENCH + f"if os.getcwd() != {str(tree)!r}: import writer")
    project.git("add", "tracked", "writer.py", "bench.py")
    project.commit()
    library.commit(project, 2)
    project.execute(library.COMMAND)
    before = state(tree, outside)
    without = [sys.executable, REPOSITORY / "tests/support/without.py", lacks]
    done = project.execute([*without, sys.executable, "-Bc", CHECK], None)
    assert state(tree, outside) == before
    assert (done.returncode, json.loads(done.stdout)["results"][0]["verdict"]) == (1, "regressed"), done.stdout


def test_a_write_that_the_first_run_did_not_make_is_denied(project, tmp_path):
    mine, count = project.write("mine", "mine"), tmp_path / "tmp/runs"
    late = f"SECONDS = {{}}; open({str(count)!r}, 'a').write('x')\n"
    late += f"if len(open({str(count)!r}).read()) > 3: open({str(mine)!r}, 'w')"
    library.commit(project, 1, text=late)
    library.commit(project, 1, text=late)
    project.execute(library.COMMAND)
    assert "PermissionError" in project.benchlog("check", "--confirm", "--strict", status=2).stdout
    assert mine.read_text() == "mine"


@pytest.mark.parametrize("child", ["env -i cat {}", "env -i {python} -I {}"], ids=["native", "Python"])
def test_a_child_that_reads_the_working_tree_proves_nothing(project, child):
    command = child.format(project.folder / "cost.py", python=sys.executable)
    text = f"import os; SECONDS = int(os.popen({command!r}).read().strip('print()\\n')[0])"
    library.commit(project, 1, "cost.py", "print({})")
    library.commit(project, 1, text=text)
    library.commit(project, 3, "cost.py", "print({})")
    project.execute(library.COMMAND)
    assert "loaded cost.py from the working tree" in project.benchlog("check", "--confirm", "--strict", status=2).stdout
