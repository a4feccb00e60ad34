"""benchlog as a user gets it: from a wheel that is built from a git URL, outside the checkout, with no tinygrad."""

import shutil
import subprocess
import sys

from tests.support.project import REPOSITORY


def test_a_script_records_and_show_shows_it(project, tmp_path, influx):
    copy, environment = tmp_path / "copy", tmp_path / "venv"
    listed = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listed, cwd=REPOSITORY, text=True).split("\0"):
        if (REPOSITORY / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, copy / name)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "all"]):
        project.git("-C", str(copy), *arguments)
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, f"git+file://{copy}"], check=True)
    (requirement,) = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    python = str(environment / "bin/python")
    subprocess.run([*pip, "--python", python, "install", "--no-compile", requirement], check=True)
    shutil.rmtree(copy)

    script = project.write(
        "bench.py",
        """
        import importlib.util, pathlib, benchlog
        from extra.bench_log import BenchEvent, WallTimeEvent
        assert not importlib.util.find_spec("tinygrad")
        assert pathlib.Path(benchlog.__file__).with_name("py.typed").exists()
        with WallTimeEvent(BenchEvent.STEP): pass
        """,
    )
    assert project.execute([python, script], BENCHLOG_DROP_IN="1", **influx.env).stderr == ""
    assert "step_wall" in project.execute([environment / "bin/benchlog", "show"]).stdout
    assert len(influx.values("bench", "step_wall")) == 1
    project.execute([environment / "bin/benchlog", "time", "true"])
    project.execute([environment / "bin/benchlog", "site", "public"])
    assert "overviewPage" in (project.folder / "public/board/board.js").read_text()
    project.execute([environment / "bin/benchlog", "grafana", "init", "stack"])
    assert (project.folder / "stack/docker-compose.yml").read_text() == (REPOSITORY / "docker-compose.yml").read_text()
