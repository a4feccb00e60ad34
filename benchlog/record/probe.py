"""What recording asks of a tensor library, and the answers when none is loaded."""

from __future__ import annotations

from collections.abc import Callable, Iterable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from benchlog.record.steps import Step

NO_KERNEL = "no kernel ran in the block"


class Probe:
    """`probes.tinygrad` puts a subclass into `current` once the program has loaded tinygrad."""

    def device(self) -> str:
        """The device in use, or "" if none was chosen yet. Never opens one."""
        return ""

    def knobs(self, names: Iterable[str]) -> dict[str, str | None]:
        """The value now in force of each knob that the library manages, or None where it is not set."""
        return {}

    def versions(self) -> dict[str, str]:
        return {}

    def synchronize(self) -> None:
        """Wait for the work queued on every open device."""

    def time_kernels(self, step: Step | None = None) -> Callable[[], Step | str]:
        """Start timing kernels. Return a function that stops, and gives the step or the reason why it has no time."""
        return lambda: "tinygrad is not loaded; import it before the block, or use WallTimeEvent"


current = Probe()
