"""`benchlog.History`: runs and verdicts, for a program or a notebook. The commands that read call it too.

`import benchlog` loads this file into every measured program, so each method imports what it needs itself.
"""

from __future__ import annotations

import os

from benchlog.errors import BenchlogError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import Any

    from benchlog.api.arguments import When
    from benchlog.model.runs import Run
    from benchlog.model.verdicts import Change, Check, CommitChanges, Comparison


class History:
    """The repository's store, or the one in `folder`. It needs no write access.

    The methods take the commands' options as keywords, and the attributes of what they return are the keys of
    `--json`. In a benchmark's name, * and ? match others. What a user can fix raises `History.Error`.
    """

    Error = BenchlogError

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        from benchlog.workspace import Workspace

        self._workspace = Workspace.find() if folder is None else Workspace.at(folder)

    def __repr__(self) -> str:
        return f"History({str(self.folder)!r})"

    @property
    def folder(self) -> Path:
        """The store's."""
        return self._workspace.folder

    def runs(
        self,
        benchmark: str = "",
        *,
        device: str = "",
        machine: str = "",
        ref: str = "",
        commit: str = "",
        id: str = "",
        since: When = 0,
        last: int | None = None,
        samples: bool = False,
    ) -> list[Run]:
        """List the selected runs, oldest first.

        `commit` and `id` may be cut short. With `samples`, each run has its samples and curves.
        """
        from benchlog.api import stored_runs

        selection = stored_runs.Selection(benchmark, device, machine, ref, commit, id)
        return list(stored_runs.stream(self._workspace, selection, since, last, samples))

    def frame(self, benchmark: str = "", **options: Any) -> Any:
        """Return a pandas DataFrame with a row for each line of `benchlog export`. It takes the options of `runs`."""
        from benchlog.api import stored_runs

        return stored_runs.frame(self.runs(benchmark, **options))

    def check(
        self,
        benchmark: str = "",
        *,
        device: str = "",
        machine: str = "",
        commit: str = "",
        base: str = "",
        no_pull: bool = False,
        require_baseline: bool = False,
        confirm: bool = False,
        budget: str | float | None = None,
        strict: bool = False,
        wait: str | float | None = None,
        partial: bool = False,
    ) -> Check:
        """Say whether a commit got slower.

        With INFLUXDB_HOST set it first pulls the baseline, unless `no_pull`.

        With `confirm` it measures the suspects again, for at most `budget` seconds or a time such as "5min", and stores
        what that proves. With `strict`, a series that is left unproven is an error, unless the check fails. With `wait`
        it gives other jobs that long to report. With `partial`, what did not run is not missing.
        """
        from benchlog.api import arguments, checks, stored_runs

        selection = stored_runs.Selection(benchmark, device, machine)
        seconds = None if budget is None else arguments.duration(budget)
        if seconds and not confirm:
            raise BenchlogError("--budget is the time for confirming, which is turned off; leave one of them out.")
        confirming = checks.Confirm(seconds) if confirm else None
        waiting = arguments.duration(wait) if wait else None
        check = checks.check(self._workspace, selection, commit, base, not no_pull, confirming, waiting, partial)
        if require_baseline and not check.has_baseline:
            raise BenchlogError(check.notes[-1])
        if strict and check.status(strict) == 2:
            unjudged = [result for result in check.results if result.needs_action]
            raise BenchlogError(f"{len(unjudged):,} series could not be judged; {'; '.join(unjudged[0].notes)}.")
        return check

    def changes(
        self, benchmark: str = "", *, device: str = "", machine: str = "", ref: str = "", since: When = 0
    ) -> list[Change]:
        """Return the commits at which a series changed level, oldest first. The ref is by default the main one."""
        from benchlog.api import checks, stored_runs

        return checks.changes(self._workspace, stored_runs.Selection(benchmark, device, machine, ref), since)

    def changes_by_commit(
        self, benchmark: str = "", *, device: str = "", machine: str = "", ref: str = "", since: When = 0
    ) -> list[CommitChanges]:
        """Return each commit that changed something, with its state, as on the board's Regressions page."""
        from benchlog.api import checks, stored_runs

        return checks.changes_by_commit(self._workspace, stored_runs.Selection(benchmark, device, machine, ref), since)

    def compare(
        self, before: str, after: str, benchmark: str = "", *, device: str = "", machine: str = ""
    ) -> Comparison:
        """Compare two sides, series by series. Each side is a commit, a ref, a CI run's number or a run's id."""
        from benchlog.api import checks, stored_runs

        return checks.compare(self._workspace, stored_runs.Selection(benchmark, device, machine), before, after)
