"""A user's folder, in which tests run real programs and the real command."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from tests.support import forked

REPOSITORY = Path(__file__).parents[2]
_INHERITED = ("HOME", "LANG", "CC", "XDG_CACHE_HOME", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")


class Project:
    def __init__(self, folder):
        self.folder = folder / "project"
        self.folder.mkdir(parents=True)
        (folder / "tmp").mkdir()
        self.store = self.folder / ".benchlog"
        self.env = {name: value for name, value in os.environ.items() if name in _INHERITED or name.startswith("HF_")}
        self.env |= {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], f"{REPOSITORY}/.tools/bin"]),
            "TMPDIR": str(folder / "tmp"),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "BENCHMARK_LOG": "bench",
            "PARALLEL": "0",  # Starting tinygrad's workers takes longer than a test's few kernels do.
        }
        self.has_few_pairs = False
        self._scripts = 0

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        for stale in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
            stale.unlink()  # Python would run it, were the file rewritten at the same size within a second.
        return path

    def script(self, code, prelude="from benchlog import *\n"):
        self._scripts += 1
        return [sys.executable, str(self.write(f"script{self._scripts}.py", prelude + textwrap.dedent(code)))]

    def _variables(self, env):
        return {name: value for name, value in (self.env | env).items() if value is not None}

    def start(self, command, **env):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, cwd=self.folder, env=self._variables(env), text=True, **pipes)

    def execute(self, command, status=0, input=None, **env):
        with self.start(command, **env) as process:
            try:
                stdout, stderr = process.communicate(input, timeout=600)
            finally:
                process.kill()
        assert status in (None, process.returncode), f"status {process.returncode}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def python(self, code, status=0, prelude="from benchlog import *\n", **env):
        return self.execute(self.script(code, prelude), status, **env)

    def benchlog(self, *arguments, status=0, input=None, **env):
        words = list(map(str, arguments))
        if forked.can_run(words, variables := self._variables(env)):
            done = forked.run(words, self.folder, variables, input, self.has_few_pairs)
            assert status in (None, done.returncode), f"status {done.returncode}\n{done.stdout}\n{done.stderr}"
        else:
            done = self.execute([sys.executable, "-m", "benchlog", *words], status, input, **env)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        end = arguments.index("--") if "--" in arguments else len(arguments)
        return json.loads(self.benchlog(*arguments[:end], "--json", *arguments[end:], **options).stdout)

    def export(self, *arguments, **env):
        printed = self.benchlog("export", "--samples", *arguments, **env).stdout
        return [json.loads(line) for line in printed.splitlines()]

    def metrics(self, **env):
        """The lines of the only run, by metric."""
        lines = self.export(**env)
        assert len({line["id"] for line in lines}) == 1, lines
        return {line["metric"]: line for line in lines}

    def event_metrics(self, **env):
        """The names of all runs' metrics, less the totals that every tinygrad program has."""
        return [line["metric"] for line in self.export(**env) if not line["metric"].startswith("tinygrad_")]

    def load(self, lines, **env):
        return self.benchlog("import", "-", input="".join(json.dumps(line) + "\n" for line in lines), **env)

    def git(self, *arguments, date="2026-01-02T03:04:05Z"):
        identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.invalid"]
        return self.execute(["git", *identity, *arguments], GIT_COMMITTER_DATE=date).stdout.strip()

    def commit(self, message="work", **options):
        if not (self.folder / ".git").exists():
            self.git("init", "-b", "main")
        self.git("commit", "--allow-empty", "-m", message, **options)
        return self.git("rev-parse", "HEAD")


def one_line(stderr):
    """The one line that benchlog may write about a problem."""
    lines = stderr.splitlines()
    assert len(lines) == 1 and lines[0].startswith("benchlog: "), stderr
    return lines[0]
