"""The processes of one launch, started with the variables that each launcher sets."""

import pytest

from benchlog.record.journal.process_tree import rank_of

PROGRAM = """
import os, sys
rank = int(sys.argv[1])
sys.stdin.read()
for step in range(4):
    log_event_instant("load_wall", [[1, 5, 1, 1], [3, 3, 3, 3]][rank][step], unit="s")
    log_graph("Training", {"loss": rank})
if os.environ.get("FAILS") == str(rank):
    raise RuntimeError
"""
LAUNCHERS = {
    "torchrun": lambda rank: {"RANK": rank, "WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": "none"},
    "slurm": lambda rank: {"SLURM_PROCID": rank, "SLURM_NTASKS": "2", "SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0"},
    "open mpi": lambda rank: {"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": "2"},
    "mpich": lambda rank: {"PMI_RANK": rank, "PMI_SIZE": "2"},
}


def launch(project, variables, **env):
    script = project.script(PROGRAM)
    processes = [project.start([*script, rank], **variables(rank), **env) for rank in "01"]
    return [process.communicate("", timeout=100)[1] for process in processes]


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_each_launch_is_one_run_with_the_slowest_rank_of_each_step(project, influx, launcher):
    for _ in range(2):
        assert launch(project, LAUNCHERS[launcher], **influx.env) == ["", ""]
    assert sorted(influx.values("bench", "load_wall")) == [3] * 6 + [5] * 2
    lines = project.export()
    assert [(line["samples"], line["knobs"]) for line in lines] == [([3, 5, 3, 3], {"WORLD_SIZE": "2"})] * 2
    assert [(curve["series"], curve["steps"], curve["values"]) for curve in lines[0]["curves"]] == [
        (f"loss, rank {rank}", [0, 1, 2, 3], [rank] * 4) for rank in range(2)
    ]


def test_a_rank_that_fails_fails_the_run(project):
    launch(project, LAUNCHERS["torchrun"], FAILS="1")
    assert [line["status"] for line in project.export()] == ["failed"]


def test_a_batch_script_has_slurms_variables_and_is_no_launch(project):
    launch(project, lambda rank: {"SLURM_PROCID": "0", "SLURM_NTASKS": "2", "SLURM_JOB_ID": "7"})
    assert [line["knobs"] for line in project.export()] == [{}, {}]


def test_a_rank_whose_steps_are_longer_is_the_straggler(project):
    code = """
        import os, time
        for _ in range(6):
            with WallTimeEvent("step"):
                time.sleep(0.3 if os.environ["RANK"] == os.environ["GITHUB_SHA"][-1] else 0.001)
    """
    script = project.script(code)
    for commit in ("slow-none", "slow-2"):
        for process in [project.start(script, RANK=rank, WORLD_SIZE="3", GITHUB_SHA=commit) for rank in "012"]:
            process.communicate(timeout=100)
    assert "1. rank 2 is a straggler" in project.benchlog("compare", "slow-none", "slow-2").stdout


@pytest.mark.parametrize(
    ("counts", "node", "here"),
    [
        ("2(x2)", "1", 2),
        ("2,1", "0", 2),
        ("2,1", "1", 1),
        ("3(x2),1,4(x9)", "2", 1),
        ("3(x2),1,4(x9)", "3", 4),
        ("?", "0", 50),
    ],
)
def test_slurms_list_of_tasks_gives_those_of_this_node(counts, node, here):
    env = {"SLURM_PROCID": "0", "SLURM_NTASKS": "50", "SLURM_STEP_ID": "0", "SLURM_NODEID": node}
    assert rank_of(env | {"SLURM_STEP_TASKS_PER_NODE": counts}).local_size == here
