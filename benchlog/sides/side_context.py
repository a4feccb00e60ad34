"""What all the sides of one command share."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

from benchlog.process.execution import Interruption
from benchlog.record import __version__
from benchlog.sides.environment.dependency_changes import Changes
from benchlog.sides.environment.environments import Environments
from benchlog.workspace import Workspace

_PACKAGE = Path(__file__).parents[1]
_FOR_ASV = ("asv_runner", "pympler")


@dataclass(frozen=True)
class SideContext:
    workspace: Workspace
    """The user's."""
    folder: Path
    """Temporary. It holds the checkouts and their environments."""
    scratch: Workspace
    """The user's with a temporary store, for runs that are not to enter any history."""
    environments: Environments
    recorder: Path
    """A folder for PYTHONPATH with benchlog and what runs an asv suite, for an environment that lacks them."""
    logs: Path
    interruption: Interruption
    deadline: float
    """On the monotonic clock."""
    started: float = field(default_factory=time.monotonic)

    @property
    def is_out_of_time(self) -> bool:
        """Whether the deadline has passed, so that a command which was stopped is not to blame."""
        return time.monotonic() >= self.deadline


@contextmanager
def open_context(
    workspace: Workspace,
    logs: Path,
    interruption: Interruption,
    compared: Sequence[str],
    ranges: Sequence[str] = (),
    deadline: float = math.inf,
) -> Iterator[SideContext]:
    """Make the temporary folder and store that a command's sides share.

    `compared` are the commits that its sides will have. Any others lie in the `ranges`, such as good..bad.
    """
    with workspace.temporary_folder() as folder:
        scratch = replace(workspace, folder=folder / "runs")
        scratch.folder.mkdir()
        environments = Environments(workspace, folder, Changes(workspace.root, compared, ranges))
        yield SideContext(workspace, folder, scratch, environments, _recorder_in(folder), logs, interruption, deadline)


def _recorder_in(folder: Path) -> Path:
    recorder = folder / "recorder"
    (metadata := recorder / f"benchlog-{__version__}.dist-info").mkdir(parents=True)
    (recorder / "benchlog").symlink_to(_PACKAGE)
    (recorder / "_benchlog_pytest.py").symlink_to(_PACKAGE / "pytest_plugin/entry.py")
    for name in _FOR_ASV:
        if (spec := find_spec(name)) and spec.origin:
            (recorder / name).symlink_to(Path(spec.origin).parent)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: benchlog\nVersion: {__version__}\n")
    (metadata / "entry_points.txt").write_text("[pytest11]\nbenchlog = _benchlog_pytest\n")
    return recorder
