"""What a view looks at."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from benchlog.config.settings import Config
from benchlog.judging import lineage
from benchlog.model.runs import Run
from benchlog.store.database import Store

Json = dict[str, Any]


@dataclass(frozen=True)
class ViewContext:
    store: Store
    git: lineage.Git
    config: Config
    live: Mapping[str, tuple[Run, str]] = field(default_factory=dict)
    """What `store.live.LiveRuns` read."""

    def main_ref(self) -> str:
        return lineage.main_ref(self.store, self.git, self.config.base)


def brief(run: Run) -> Json:
    """Who a run is."""
    names = ("id", "benchmark", "status", "time", "device", "machine", "commit", "ref", "run", "dirty", "repository")
    return {name: getattr(run, name) for name in names}
