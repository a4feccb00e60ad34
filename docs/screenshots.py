"""Remakes the pictures in `docs/images/` from real runs, in a scratch repository whose commits change real code.

With a folder as its argument it keeps that repository there, and uses it again next time.
"""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import packaging

from benchmarks.harness import python, scratch
from benchmarks.repository import commit, git, in_new_repository
from tests.support.browser import chromium

IMAGES = Path(__file__).with_name("images")
DIGITS = Path(__file__).parents[1] / "examples/digits.py"
COMMITS = 24
CONFIG = """
benchmarks:
  digits: {title: Digits training, group: Models}
  "digits*": {group: Models}
  compress: {title: Compress the logs, group: Pipeline}
  parse: {title: Parse JSON, group: Pipeline}
  sort: {title: Sort the rows, group: Pipeline}
"""
PIPELINE = """
import json, random, zlib
from benchlog import BENCHMARK_LOG, WallTimeEvent
rows = [[random.random() for _ in range(5)] for _ in range(20000)]
text = json.dumps(rows).encode()
steps = {"compress": lambda: zlib.compress(text, 6), "parse": lambda: json.loads(text), "sort": lambda: sorted(rows)}
for BENCHMARK_LOG.value, step in steps.items():
    for _ in range(7):
        with WallTimeEvent("step"):
            step()
"""
REQUIREMENTS = """
from packaging.requirements import Requirement
from benchlog import WallTimeEvent
for _ in range(20):
    with WallTimeEvent("step"):
        for number in range(200):
            Requirement(f"name>=1.{number},<3").specifier.contains(f"2.{number}")
"""
SLOWER_VERSION = """
_init = Version.__init__
def _checked_init(self, version):
    for _ in range(3):
        _init(self, version)
        str(self)
Version.__init__ = _checked_init
"""


def record() -> None:
    """Commit 12 compresses less, 17 parses twice, and the last makes the network twice as wide."""
    subprocess.run(["git", "init", "--quiet", "--initial-branch", "main"], check=True)
    Path("benchlog.yaml").write_text(CONFIG)
    for number in range(1, COMMITS + 1):
        pipeline = PIPELINE.replace("text, 6", "text, 1") if number >= 12 else PIPELINE
        twice = pipeline.replace("json.loads(text)", "json.loads(json.dumps(json.loads(text)))")
        Path("pipeline.py").write_text(twice if number >= 17 else pipeline)
        Path("digits.py").write_text(DIGITS.read_text().replace("256", "512" if number == COMMITS else "256"))
        date = datetime.now(UTC) - timedelta(days=COMMITS - number)
        who = ["-c", "user.name=screenshots", "-c", "user.email=screenshots@example.invalid"]
        subprocess.run(["git", "add", "."], check=True)
        committing = ["git", *who, "commit", "--quiet", "--allow-empty", "--message", f"Step {number}"]
        subprocess.run(
            committing, check=True, env=os.environ | {"GIT_COMMITTER_DATE": date.isoformat(timespec="seconds")}
        )
        env = {"GITHUB_RUN_NUMBER": str(number), "STEPS": "100"}
        python(["pipeline.py"], env | {"BENCHMARK_LOG": "compress"})
        python(["digits.py", *["--inspect"] * (number == COMMITS)], env | {"BENCHMARK_LOG": "digits"})
        for size in ("64", "256"):
            python(["digits.py"], env | {"BENCHMARK_LOG": f"digits[BS={size}]", "BS": size})


def shoot() -> None:
    shutil.rmtree("site", ignore_errors=True)
    python(["-m", "benchlog", "site", "site"], {"BENCHLOG_PUSH_SOURCE": "1"})
    IMAGES.mkdir(exist_ok=True)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 1080})

        def save(name: str, height: int) -> None:
            page.set_viewport_size({"width": 1280, "height": height})
            page.mouse.move(0, 0)
            page.wait_for_timeout(1500)
            page.screenshot(path=IMAGES / f"{name}.png")

        page.goto(Path("site/index.html").resolve().as_uri())
        save("overview", 1260)
        page.get_by_role("link", name="Regressions", exact=True).click()
        save("regressions", 610)
        page.go_back()
        page.locator('.verdicts li[data-key="digits"]').get_by_text("compare").first.click()
        page.emulate_media(color_scheme="dark")
        save("compare", 1040)
        page.get_by_text(f"run {COMMITS}", exact=True).click()
        page.get_by_text("Inspect guess").click()
        page.locator("button.line", has_text="softmax").click()
        save("inspector", 720)


def shoot_flame_graph() -> None:
    """Of a real library, one of whose functions a commit makes slower."""
    shutil.copytree(Path(packaging.__file__).parent, "packaging", ignore=shutil.ignore_patterns("__pycache__"))
    git("add", "packaging")
    before = commit({"bench.py": REQUIREMENTS})
    python(["bench.py"], {"BENCHMARK_LOG": "requirements", "BENCHLOG_PROFILE": "1"})
    version = Path("packaging/version.py").read_text()
    after = commit({"packaging/version.py": version + SLOWER_VERSION})
    python(["bench.py"], {"BENCHMARK_LOG": "requirements", "BENCHLOG_PROFILE": "1"})
    python(["-m", "benchlog", "site", "site"], {})
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.goto(f"{Path('site/index.html').resolve().as_uri()}#/compare?before={before}&after={after}")
        page.wait_for_timeout(1500)
        page.screenshot(path=IMAGES / "flame.png")


def shoot_sweep() -> None:
    """Of six learning rates."""
    for rate in ("0.3", "0.1", "0.03", "0.01", "0.003", "0.001"):
        python([str(DIGITS)], {"BENCHMARK_LOG": "digits", "LR": rate})
    python(["-m", "benchlog", "site", "site"], {})
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 1360})
        page.goto(f"{Path('site/index.html').resolve().as_uri()}#/runs")
        page.get_by_role("button", name="Tick all", exact=True).click()
        page.wait_for_timeout(1500)
        page.screenshot(path=IMAGES / "sweep.png")


def main() -> None:
    with in_new_repository():
        shoot_sweep()
    with in_new_repository():
        shoot_flame_graph()
    with scratch() as temporary:
        (folder := Path(sys.argv[1]) if len(sys.argv) > 1 else temporary).mkdir(exist_ok=True)
        os.chdir(folder)
        if not Path(".git").exists():
            record()
        shoot()


if __name__ == "__main__":
    main()
