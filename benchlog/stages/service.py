"""Starts a benchmark's service beside one run, waits until it is ready, and ends it."""

import random
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import Self

from benchlog.config.suite_settings import Service
from benchlog.errors import BenchlogError
from benchlog.model.suites import Stage
from benchlog.process.execution import Ending, Interruption
from benchlog.stages.stage_runner import StageRunner, shell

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


class RunningService:
    """Owns the service's processes, which end when the `with` block does."""

    def __init__(
        self,
        runner: StageRunner,
        about: Service,
        env: Mapping[str, str],
        log: str,
        cpus: Sequence[int],
        timeout: float,
        on_start: Callable[[int], None] | None,
    ) -> None:
        """Start the service. `timeout` is that of the run that it serves. `on_start` gets its supervisor's pid."""
        self._about, self._env, self._log = about, env, log
        self._url = Template(about.ready).safe_substitute(env)
        self._stop = Interruption(runner.interruption)
        self._thread = ThreadPoolExecutor(1)
        self._result: Future[tuple[Stage, Ending, str]] | None = None
        if not self._answers():
            self._result = self._thread.submit(
                runner.command,
                "run",
                shell(about.run),
                log,
                env,
                about.timeout + 2 * timeout,
                cpus=cpus,
                on_start=on_start,
                watches_memory=True,
                interruption=self._stop,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.shutdown()

    def wait_until_ready(self) -> Stage | None:
        """Return None once it is ready, or else the stage of a run that has failed for that reason."""
        address = self._about.ready or f"${PORT}"
        if self._result is None:
            note = f"another server already answers at {address}; stop it, or use ${PORT} in the service and in ready"
            return Stage("run", "failed", note=note)
        deadline = time.monotonic() + self._about.timeout
        while not self._result.done():
            if self._answers():
                if SAMPLES in self._env:
                    _start_samplers(Path(self._env[SAMPLES]))
                return None
            if time.monotonic() > deadline:
                cure = f"have it listen on ${PORT}, or give it a longer timeout"
                note = f"its service did not answer at {address} within {self._about.timeout:g} s; {cure}"
                return Stage("run", "failed", note=note, log=self._log)
            time.sleep(_PAUSE)
        return self._failure("before it was ready")

    def finish(self, stage: Stage, ending: Ending) -> tuple[Stage, Ending]:
        """End the service. Return the run's stage and ending, with the service's memory and any failure of it."""
        assert self._result
        self._stop.set()
        own_stage, own, _ = self._result.result()
        if own_stage.state == "failed" and stage.state in ("ok", "failed"):
            stage, ending = self._failure("during the run"), replace(ending, state="failed")
        peaks = [each.peak_memory or 0 for each in (ending, own)]
        return stage, replace(
            ending,
            all_cpu=ending.all_cpu + own.all_cpu,
            peak_memory=ending.peak_memory and max(peaks),
            total_memory=max(ending.total_memory, peaks[0]) + max(own.total_memory, peaks[1]),
        )

    def _failure(self, when: str) -> Stage:
        assert self._result
        stage = self._result.result()[0]
        if stage.state == "ok":
            return replace(stage, state="failed", note=f"its service ended {when}; keep it in the foreground")
        return replace(stage, note=f"its service ended {when}: {stage.note}".removesuffix(": "))

    def _answers(self) -> bool:
        import requests  # It is slow to import, and most suites have no service.

        try:
            if not self._url:
                socket.create_connection(("localhost", int(self._env[PORT])), _LONGEST_ANSWER).close()
                return True
            with requests.Session() as session:
                session.trust_env = False  # A proxy could not reach this machine's port.
                with session.get(self._url, timeout=_LONGEST_ANSWER, stream=True) as response:
                    return response.ok
        except (OSError, ValueError):
            return False


def _start_samplers(folder: Path) -> None:
    """Have the service's Python processes begin to sample, and wait until each has noted how it looks when idle."""
    (folder / "start").touch()
    deadline = time.monotonic() + _WAIT_FOR_SAMPLERS
    while time.monotonic() < deadline and not all(path.stat().st_size for path in folder.glob("*.jsonl")):
        time.sleep(_PAUSE)
