"""NVIDIA's own bindings against a stand-in for its library, since no test machine has a GPU."""

import os
import subprocess

import pytest

LIBRARY = """
#include <stdlib.h>
#include <unistd.h>
#include <stdio.h>
typedef struct { unsigned pid; unsigned long long memory; unsigned gpu, compute; } Process;
static int number(const char *name) { return atoi(getenv(name) ?: "0"); }
int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *handle) { *handle = index + 1; return 0; }
int nvmlDeviceGetCurrentClocksThrottleReasons(long gpu, unsigned long long *reasons) {
    *reasons = gpu == 1 ? number("REASONS") : 0x20;
    return 0;
}
int nvmlDeviceGetMemoryInfo(long gpu, unsigned long long *memory) {
    memory[1] = gpu == 1 ? 1000 - number("USED") : 1000;
    return 0;
}
/* We are on the first GPU. The second is throttled, and has somebody else's process if we can see process ids. */
int nvmlDeviceGetComputeRunningProcesses_v3(long gpu, unsigned *count, Process *processes) {
    *count = gpu == 1 ? 1 + number("OTHERS") : !number("CONTAINER");
    if (!processes) return *count ? 7 : 0;
    for (unsigned at = 0; at < *count; at++) processes[at].pid = 99999990 + at;
    if (gpu == 1 && !number("CONTAINER")) processes[0].pid = getpid();
    return 0;
}
"""
PROGRAM = """
import sys
sys.path.insert(0, ".")
import cupy
from benchlog.record import probe
probe.current.device = lambda: "CUDA"
probe.current.has_queue = lambda: False
with WallTimeEvent("step"): pass
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvml")
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", folder / "libnvidia-ml.so.1"]
    subprocess.run(command, input=LIBRARY, text=True, check=True)
    return os.fspath(folder)


@pytest.mark.parametrize(
    ("state", "conditions"),
    [
        ({"REASONS": "4"}, ""),  # The power cap.
        ({"REASONS": "32", "OTHERS": "1"}, "sharing its GPU and throttled"),
        ({"CONTAINER": "1"}, ""),
        ({"CONTAINER": "1", "OTHERS": "1"}, "sharing its GPU"),
    ],
)
def test_a_run_notes_throttling_and_other_processes_on_its_own_gpu_and_the_verdict_says_so(
    project, library, state, conditions
):
    project.commit()
    project.write("cupy.py", "__version__ = '13'\ndef asarray(): pass")
    project.python(PROGRAM, LD_LIBRARY_PATH=library, **state)
    assert project.export()[0].get("conditions", "") == conditions
    (result,) = project.json("check", "--no-confirm", "--no-strict", status=None)["results"]
    assert (f"the machine was {conditions}" in result["notes"]) == bool(conditions)


def test_the_memory_that_a_side_takes_is_a_share_of_what_was_free(project, library):
    program = """
    import os
    from benchlog.probes import nvml
    before = nvml.read()
    os.environ["USED"] = "800"
    print(nvml.share_taken(before))
    """
    assert project.python(program, LD_LIBRARY_PATH=library, USED="200").stdout == "0.75\n"
