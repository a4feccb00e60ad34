"""`benchlog.History`: runs and verdicts, for a program or a notebook. The commands that read call it too."""

import os
from pathlib import Path
from typing import Any

from benchlog.api import remote
from benchlog.api.arguments import When, moment
from benchlog.api.runs import stream
from benchlog.errors import BenchlogError
from benchlog.judging import changes, checking, comparing, lineage
from benchlog.judging.sources import Sources
from benchlog.model import export
from benchlog.model.runs import Run
from benchlog.model.verdicts import Change, Check, Comparison
from benchlog.store import history
from benchlog.store.reading import Selection
from benchlog.workspace import Workspace

_EMPTY_FRAME_COLUMNS = ("id", "benchmark", "metric", "unit", "better", "value", "commit", "ref", "time", "commit_time")


class History:
    """The repository's store, or the one in `folder`. It needs no write access.

    The methods take the commands' options as keywords, and the attributes of what they return are the keys of
    `--json`. In a benchmark's name, * and ? match others. What a user can fix raises `History.Error`.
    """

    Error = BenchlogError

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._workspace = Workspace.find() if folder is None else Workspace.at(Path(folder))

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
        """Oldest first. `commit` and `id` may be cut short. With `samples`, each run has its samples and curves."""
        return list(
            stream(self._workspace, Selection(benchmark, device, machine, ref, commit, id), since, last, samples)
        )

    def frame(self, benchmark: str = "", **options: Any) -> Any:
        """A pandas DataFrame with a row for each line of `benchlog export`. It takes the options of `runs`."""
        try:
            import pandas
        except ImportError:
            raise BenchlogError("frame() needs pandas; install it, or benchlog's extra of that name.") from None
        lines = [line for run in self.runs(benchmark, **options) for line in export.lines(run)]
        frame = pandas.DataFrame(lines, columns=None if lines else _EMPTY_FRAME_COLUMNS)
        for column in ("time", "commit_time"):
            frame[column] = pandas.to_datetime(frame[column], format="ISO8601", utc=True)
        return frame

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
    ) -> Check:
        """Did this commit get slower? With INFLUXDB_HOST set it first pulls the baseline, unless `no_pull`."""
        workspace, pulls = self._workspace, remote.is_configured() and not no_pull
        checked_out = workspace.checkout()["commit"] if not commit else ""
        with workspace.reading(create=pulls) as store:
            sources = workspace.sources(store)
            if pulls:
                try:
                    remote.pull_baseline(store, workspace, base, commit or checked_out)
                except BenchlogError as error:
                    raise BenchlogError(f"no verdict, since the baseline could not be pulled: {error}") from None
            chosen = _named_commit(sources, commit) if commit else checked_out or _last_commit(sources)
            check = checking.check(sources, chosen, Selection(benchmark, device, machine), base)
        if require_baseline and not check.has_baseline:
            raise BenchlogError(check.notes[-1])
        return check

    def changes(
        self, benchmark: str = "", *, device: str = "", machine: str = "", ref: str = "", since: When = 0
    ) -> list[Change]:
        """The commits at which a series changed level, oldest first. The ref is by default the main one."""
        with self._workspace.reading() as store:
            sources = self._workspace.sources(store)
            if ref and not history.has_ref(store, ref):
                raise BenchlogError(f'no run is of the ref "{ref}"; check --ref, or run "benchlog pull".')
            of_ref = changes.of_ref(
                sources, ref or lineage.main_ref(sources), Selection(benchmark, device, machine, ref)
            )
        earliest = moment(since)
        return [change for change in of_ref if change.commit_time >= earliest]

    def compare(
        self, before: str, after: str, benchmark: str = "", *, device: str = "", machine: str = ""
    ) -> Comparison:
        """Each side is a commit, a ref or a run's id."""
        with self._workspace.reading() as store:
            return comparing.compare(
                self._workspace.sources(store), before, after, Selection(benchmark, device, machine)
            )


def _named_commit(sources: Sources, name: str) -> str:
    if (commit := lineage.find_commit(sources, name)) is None:
        raise BenchlogError(f'no run is of the commit "{name}"; "benchlog show" lists the runs.')
    return commit


def _last_commit(sources: Sources) -> str:
    """Outside a repository, the commit of the run that began last."""
    run = history.last_started(sources.store)
    return run.commit if run else ""
