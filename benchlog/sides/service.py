"""Starts a benchmark's service beside one run, waits until it is ready, and ends it."""

import random
import socket
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from string import Template

from benchlog.config.suite_settings import Service
from benchlog.errors import BenchlogError
from benchlog.model.suites import Stage
from benchlog.process.execution import Ending, Interruption

PORT = "BENCHLOG_PORT"
SAMPLES = "BENCHLOG_SERVICE_SAMPLES"
"""Names a folder if the service is to be profiled. `probes/service_stacks.py` writes there."""
_PORTS = range(12_000, 32_000)
_PAUSE, _LONGEST_ANSWER, _WAIT_FOR_SAMPLERS = 0.02, 2.0, 2.0


def free_port() -> int:
    """Return a port below those that the kernel hands out, one of which could be taken while a service starts."""
    for port in random.SystemRandom().sample(_PORTS, 100):
        with suppress(OSError), socket.create_server(("", port)):
            return port
    raise BenchlogError(f"no free port was found from {_PORTS[0]} to {_PORTS[-1]}; stop the servers that hold them.")


def serve(
    about: Service,
    env: Mapping[str, str],
    log: str,
    interruption: Interruption,
    start: Callable[[Interruption], tuple[Stage, Ending, str]],
    run: Callable[[], tuple[Stage, Ending]],
) -> tuple[Stage, Ending]:
    """Call `run` while the service is up. Return its stage and ending, with the service's memory and any failure of it.

    `start` runs the service, into that `log`, until it is interrupted.
    """

    def failed(note: str, log: str = "") -> tuple[Stage, Ending]:
        return Stage("run", "failed", note=note, log=log), Ending("failed", 1, note, 0)

    address, stop = about.ready or f"${PORT}", Interruption(interruption)
    if _answers(about, env):
        cure = f"stop it, or use ${PORT} in the service and in ready"
        return failed(f"another server already answers at {address}; {cure}")
    deadline = time.monotonic() + about.timeout
    with ThreadPoolExecutor(1) as thread, ExitStack() as at_end:
        at_end.callback(stop.set)
        service = thread.submit(start, stop)
        while service.done() or not _answers(about, env):
            if service.done():
                stage = _failure(service.result()[0], "before it was ready")
                return stage, Ending(stage.state, 1, stage.note, 0)
            if time.monotonic() > deadline:
                cure = f"have it listen on ${PORT}, or give it a longer timeout"
                return failed(f"its service did not answer at {address} within {about.timeout:g} s; {cure}", log)
            time.sleep(_PAUSE)
        if SAMPLES in env:
            _start_samplers(Path(env[SAMPLES]))
        stage, ending = run()
    own_stage, own, _ = service.result()
    if own_stage.state == "failed" and stage.state in ("ok", "failed"):
        stage, ending = _failure(own_stage, "during the run"), replace(ending, state="failed")
    peaks = [each.peak_memory or 0 for each in (ending, own)]
    return stage, replace(
        ending,
        all_cpu=ending.all_cpu + own.all_cpu,
        peak_memory=ending.peak_memory and max(peaks),
        total_memory=max(ending.total_memory, peaks[0]) + max(own.total_memory, peaks[1]),
    )


def _failure(stage: Stage, when: str) -> Stage:
    if stage.state == "ok":
        return replace(stage, state="failed", note=f"its service ended {when}; keep it in the foreground")
    return replace(stage, note=f"its service ended {when}: {stage.note}".removesuffix(": "))


def _answers(about: Service, env: Mapping[str, str]) -> bool:
    with suppress(OSError, ValueError):
        if not about.ready:
            socket.create_connection(("localhost", int(env[PORT])), _LONGEST_ANSWER).close()
            return True
        import requests  # It is slow to import, and most suites have no service.

        with requests.Session() as session:
            session.trust_env = False  # A proxy could not reach this machine's port.
            url = Template(about.ready).safe_substitute(env)
            with session.get(url, timeout=_LONGEST_ANSWER, stream=True) as response:
                return response.ok
    return False


def _start_samplers(folder: Path) -> None:
    """Have the service's Python processes begin to sample, and wait until each has noted how it looks when idle."""
    (folder / "start").touch()
    deadline = time.monotonic() + _WAIT_FOR_SAMPLERS
    while time.monotonic() < deadline and not all(path.stat().st_size for path in folder.glob("*.jsonl")):
        time.sleep(_PAUSE)
