"""How often benchlog names the function behind a slowdown in a real library, beside cProfile's plain rankings.

Usage: python -m benchmarks.naming CLONE_OF_PYPA_PACKAGING FOLDER_FOR_LIBRARIES
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks import slowdowns
from benchmarks.harness import Targets, python
from benchmarks.repository import commit, git, in_new_repository
from benchmarks.slowdowns import Planted, RealCommit

# It prints each function's self time, over as many steps as benchlog profiles in all.
_PLAIN_CPROFILE = """
import collections, cProfile, json
{setup}
{step}
with cProfile.Profile() as profiler:
    for _ in range(15):
        {step}
seconds = collections.Counter()
for entry in profiler.getstats():
    seconds[getattr(entry.code, "co_qualname", entry.code)] += entry.inlinetime
print(json.dumps(seconds))
"""
_WAYS = ("run --against", "BENCHLOG_PROFILE=1", "cProfile, self time", "cProfile, its change")


def main() -> None:
    packaging, libraries = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
    if not libraries.exists():
        install = ["pip", "install", "--quiet", "--no-deps", "--target", str(libraries)]
        subprocess.run([sys.executable, "-m", *install, *slowdowns.LIBRARIES.values()], check=True)
    cases: Sequence[RealCommit | Planted] = (*slowdowns.REAL, *slowdowns.PLANTED)
    targets = Targets(f"The place of the right function, by: {'; '.join(_WAYS)}")
    places = []
    for case in cases:
        with in_new_repository():
            change, rankings = _rankings(case, packaging, libraries)
        places.append([_place(ranking, case.answers) for ranking in rankings])
        shown = " ".join(f"{place or '-':>3}" for place in places[-1])
        print(f"  {shown}  {change:+6.0%}  {case.kind}: {', '.join(rankings[0][:3]) or 'unexplained'}", flush=True)
    firsts, first_threes = ([sum(0 < row[way] <= most for row in places) for way in range(4)] for most in (1, 3))
    for way, first, first_three in zip(_WAYS, firsts, first_threes, strict=True):
        print(f"  {way}: first for {first}, and in the first three for {first_three}, of {len(cases)}")
    targets.at_least("first", firsts[0], 16)
    targets.at_least("in the first three", first_threes[0], 19)
    targets.finish()


def _rankings(case: RealCommit | Planted, packaging: Path, libraries: Path) -> tuple[float, list[list[str]]]:
    """The slowdown that the pairs show, and the names that each way gives, the likeliest first."""
    workload = vars(case.workload)
    suite = {"benchmarks": {"library": {"run": f"{sys.executable} bench.py"}}}
    files = {
        "bench.py": slowdowns.BENCH.format(**workload),
        "benchlog.yaml": json.dumps(suite),
        ".gitignore": "__pycache__\n",
    }
    self_times = []
    for is_slow in (False, True):
        _put_library(case, is_slow, packaging, libraries)
        git("add", "--all")
        commit(files)
        python(["bench.py"], {"BENCHMARK_LOG": "profiled", "BENCHLOG_PROFILE": "1"})
        self_times.append(json.loads(python(["-c", _PLAIN_CPROFILE.format(**workload)], {}).printed))
    compared = _benchlog("compare", "HEAD^", "HEAD")["results"]
    (paired,) = (row for row in _benchlog("run", "--against", "HEAD^")["results"] if row["metric"] == "step_wall")
    before, after = self_times
    changes = {name: seconds - before.get(name, 0) for name, seconds in after.items()}
    return paired["change"], [_named(paired["why"]), _named(compared[0]["why"]), _ranked(after), _ranked(changes)]


def _put_library(case: RealCommit | Planted, is_slow: bool, packaging: Path, libraries: Path) -> None:
    if isinstance(case, RealCommit):
        revision = case.commit if is_slow != case.is_undone else f"{case.commit}^"
        shutil.rmtree("packaging", ignore_errors=True)
        archive = ["git", "-C", str(packaging), "archive", f"{revision}:src", "packaging"]
        subprocess.run(["tar", "-x", "--touch"], input=subprocess.check_output(archive), check=True)
    elif not is_slow:
        package = Path(case.file).parts[0]
        shutil.copytree(libraries / package, package)
        shutil.copy(libraries / "six.py", ".")
    else:
        text = Path(case.file).read_text()
        assert text.count(case.old) == 1, f"{case.file} has the text to edit {text.count(case.old)} times"
        Path(case.file).write_text(text.replace(case.old, case.new))


def _benchlog(*arguments: str) -> dict[str, list[dict[str, Any]]]:
    answer: dict[str, list[dict[str, Any]]] = json.loads(python(["-m", "benchlog", *arguments, "--json"], {}).printed)
    return answer


def _named(why: Mapping[str, Any] | None) -> list[str]:
    return [function["name"] for function in why["functions"]] if why else []


def _ranked(seconds: Mapping[str, float]) -> list[str]:
    """cProfile gets the benefit of the doubt: a comprehension counts as the function that holds it."""
    return [name.partition(".<locals>.<")[0] for name in sorted(seconds, key=lambda name: -seconds[name])]


def _place(ranking: Sequence[str], answers: Sequence[str]) -> int:
    """From 1, or 0 if no answer is listed."""
    return next((place for place, name in enumerate(ranking, 1) if name in answers), 0)


if __name__ == "__main__":
    main()
