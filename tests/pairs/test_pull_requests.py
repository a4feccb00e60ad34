"""No ordinary pull request that makes a program three times slower passes, even with no stored run of its base."""

import json

import pytest

from tests.support.library import BENCH
from tests.support.wheels import Index

pytestmark = pytest.mark.usefixtures("few_pairs", "no_profiles")
WORKFLOW = ".github/workflows/bench.yml"
STEPS = "steps:\n- uses: actions/checkout@v4\n- run: pip install {}\n- run: {}\n- run: benchlog check\n"
RUN = "python bench.py"
BY_VARIABLE = "import os\nSECONDS = int(os.environ.get('SIZE', 1))"
BY_ARGUMENT = "import sys\nSECONDS = int(sys.argv[-1])"
BY_TABLE = "SECONDS = int(open('table.txt').read())"
BY_ACCELERATOR = "try:\n    import speedups\n    SECONDS = 1\nexcept ImportError:\n    SECONDS = 3"
GENERATOR = "open('table.txt', 'w').write({})"
CHILD = "import subprocess, sys\nSECONDS = int(subprocess.check_output({}))"


def workflow(run=RUN, installs="benchlog", head=""):
    return head + STEPS.format(installs, run)


def case(library, files, job=RUN, **env):
    """A file has one text, or the base's and the commit's. `@@` is 1 in the base and 3 in the commit.

    `job` is what CI runs at the commit, and `env` the variables that it and the check both have.
    """
    return {"library.py": library, **files}, job, env


def suite(**about):
    rules = [{"metric": "command_*", "mute": True}]
    return json.dumps({"benchmarks": {"bench": {"run": RUN} | about}, "rules": rules})


PROVEN = {
    "a data file": case(BY_TABLE, {"table.txt": "@@"}),
    "a new config file": case(
        "import os\nSECONDS = 3 if os.path.exists('debug.ini') else 1", {"debug.ini": (None, "[debug]")}
    ),
    "a deleted index": case("import glob\nSECONDS = 1 if glob.glob('*.idx') else 3", {"rows.idx": ("rows", None)}),
    "a shell script that the program calls": case(CHILD.format("['sh', 'cost.sh']"), {"cost.sh": "echo @@"}),
    "a child with its own environment": case(
        CHILD.format("[sys.executable, '-m', 'child'], env={}"), {"child.py": "print(@@)"}
    ),
    "a .env that the program reads": case(
        f"import os\nos.environ.setdefault(*open('.env').read().split('='))\n{BY_VARIABLE}", {".env": "SIZE=@@"}
    ),
    "the default of a knob": case(
        "import os\nSECONDS = int(os.environ['BS'])",
        {"bench.py": f"import os\nos.environ.setdefault('BS', '@@'){BENCH}"},
    ),
    "a script that benchlog.yaml names": case(
        BY_VARIABLE, {"run.sh": f"SIZE=@@ {RUN}", "benchlog.yaml": suite(run="sh run.sh")}, "benchlog run"
    ),
    "a generator that the setup runs": case(
        BY_TABLE, {"gen.py": GENERATOR.format("'@@'"), "benchlog.yaml": suite(setup="python gen.py")}, "benchlog run"
    ),
}
SHARED = {
    "a workflow's variable": case(BY_VARIABLE, {WORKFLOW: workflow(head="env:\n  SIZE: @@\n")}, SIZE="3"),
    "a workflow's removed variable": case(
        "import os\nSECONDS = 1 if 'FAST' in os.environ else 3",
        {WORKFLOW: (workflow(head="env:\n  FAST: 1\n"), workflow())},
    ),
    "a workflow's knob": case(
        "import os\nSECONDS = int(os.environ['BS'])", {WORKFLOW: workflow(head="env:\n  BS: @@\n")}, BS="3"
    ),
    "a step's variable for the suite": case(
        BY_VARIABLE,
        {WORKFLOW: workflow("benchlog run\n  env:\n    SIZE: @@"), "benchlog.yaml": suite()},
        "SIZE=3 benchlog run",
    ),
    "a Makefile's variable": case(BY_VARIABLE, {"Makefile": f"export SIZE := @@\nbench:\n\t{RUN}"}, "make bench"),
    "a .env that the job exports": case(BY_VARIABLE, {".env": "SIZE=@@"}, SIZE="3"),
    "a Dockerfile's variable": case(BY_VARIABLE, {"Dockerfile": "FROM python\nENV SIZE @@"}, SIZE="3"),
    "benchlog.yaml's variable": case(BY_VARIABLE, {"benchlog.yaml": suite(env={"SIZE": "@@"})}, "benchlog run"),
    "benchlog.yaml's command": case(BY_ARGUMENT, {"benchlog.yaml": suite(run=f"{RUN} @@")}, "benchlog run"),
    "a workflow's command line": case(BY_ARGUMENT, {WORKFLOW: workflow(f"{RUN} --size @@")}, f"{RUN} --size 3"),
    "a workflow's matrix": case(
        BY_ARGUMENT, {WORKFLOW: workflow(RUN + " ${{ matrix.size }}", head="matrix:\n  size: [@@]\n")}, f"{RUN} 3"
    ),
    "a shell script that drops -O": case(
        "SECONDS = 3 if __debug__ else 1", {"run.sh": ("python -O \\\n bench.py", "python \\\n bench.py")}, "sh run.sh"
    ),
    "a launcher in Python": case(
        BY_ARGUMENT,
        {"launch.py": "import subprocess\nsubprocess.run(['python', 'bench.py', '@@'])"},
        "python launch.py",
    ),
    "a generator": case(BY_TABLE, {"gen.py": GENERATOR.format("'@@'")}, f"python gen.py; {RUN}"),
    "a generator's input": case(
        BY_TABLE, {"gen.py": GENERATOR.format("open('spec.json').read()"), "spec.json": "@@"}, f"python gen.py; {RUN}"
    ),
    "a module that a generator imports": case(
        BY_TABLE,
        {"gen.py": "import sizes\n" + GENERATOR.format("sizes.ROWS"), "sizes.py": "ROWS = '@@'"},
        f"python gen.py; {RUN}",
    ),
    "a rule of make": case(BY_TABLE, {"Makefile": "table.txt:\n\techo @@ > $@"}, f"make; {RUN}"),
    "a generated module's schema": case(
        "from rows_pb2 import SECONDS", {"rows.proto": "SECONDS = @@"}, f"cp rows.proto rows_pb2.py; {RUN}"
    ),
    "a cache that the program fills": case(
        f"import os\nos.path.exists('table.txt') or {GENERATOR.format('str(@@)')}\n{BY_TABLE}", {}
    ),
    "an accelerator dropped from a workflow": case(
        BY_ACCELERATOR, {WORKFLOW: (workflow(installs="benchlog speedups"), workflow())}
    ),
    "an extra dropped from a Dockerfile": case(
        BY_ACCELERATOR, {"Dockerfile": ("RUN pip install .[fast]", "RUN pip install .")}
    ),
    "a workflow's Python": case(
        "SECONDS = 3", {WORKFLOW: workflow(head="python-version: 3.1@@\n")}
    ),  # The job has only the commit's Python.
}
HARMLESS = {
    "a README with the command": case("SECONDS = 1", {"README.md": f"SIZE=@@ {RUN}"}, SIZE="3"),
    "a newer action": case("SECONDS = 1", {WORKFLOW: workflow().replace("v4", "v@@")}),
    "the first workflow": case("SECONDS = 1", {WORKFLOW: (None, workflow(head="env:\n  SIZE: 1\n"))}, SIZE="1"),
    "another target of make": case(
        BY_TABLE,
        {"Makefile": f"table.txt:\n\techo 1 > $@\nbench: table.txt\n\t{RUN}\nlint:\n\tls -@@"},
        "make bench",
    ),
    "the reader of untracked data, and its test": case(
        f"ROWS = @@\n{BY_TABLE}",
        {"tests/test_table.py": "open('table.txt').read(@@)"},
        f"echo 1 > table.txt; ({RUN}); :",
    ),
    "a benchmark's title": case("SECONDS = 1", {"benchlog.yaml": suite(title="Take @@")}, "benchlog run"),
}


def checked(project, files, job, env):
    """Commit the base and the pull request, run the job, and return the status of the check and its one result."""
    project.git("init", "-b", "main")
    for place, size in enumerate("13"):
        for name, texts in ({"bench.py": BENCH} | files).items():
            text = texts if isinstance(texts, str) else texts[place]
            (project.folder / name).unlink(missing_ok=True)
            if text is not None:
                project.write(name, text.replace("@@", size))
        project.git("add", "--all")
        project.commit()
        project.git("checkout", "-B", "work")
    project.execute(["sh", "-ec", job], **env)
    done = project.benchlog("check", "--confirm", "--strict", "--json", status=None, **env)
    return done.returncode, next(each for each in json.loads(done.stdout)["results"] if each["metric"] == "step_wall")


@pytest.mark.parametrize("name", PROVEN)
def test_a_slowdown_that_each_side_has_for_itself_is_proven(project, name):
    status, result = checked(project, *PROVEN[name])
    assert (status, result["baseline"], result["value"]) == (1, 1, 3), result["notes"]


@pytest.mark.parametrize("name", SHARED)
def test_a_slowdown_that_both_sides_share_is_unproven_and_its_file_is_named(project, name):
    status, result = checked(project, *SHARED[name])
    assert status == 2 and any(file in str(result["notes"]) for file in SHARED[name][0]), result["notes"]


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_pull_request_passes(project, name):
    status, result = checked(project, *HARMLESS[name])
    assert (status, result["verdict"]) == (0, "unchanged"), result["notes"]


def test_an_accelerator_dropped_from_the_requirements_is_proven(project):
    Index(project).publish("speedups", "1")
    status, result = checked(project, *case(BY_ACCELERATOR, {"requirements.txt": ("speedups", "")}))
    assert (status, result["baseline"], result["value"]) == (1, 1, 3), result["notes"]
