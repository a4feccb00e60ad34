"""Marks in a profile which line of the program, and which module, is running.

The profiler's own `with_stack` knows only where a function begins, and on Python 3.11 it can return corrupt names.
"""

import os
import sys
import sysconfig
from types import FrameType
from typing import Any

MARK = "benchlog@"
"""Begins the name of each empty range that this puts into a profile. The place follows it."""
_MOST_PLACES = 3


class Places:
    """Where one operator has been seen. As text, it is the kernel's `line`."""

    def __init__(self) -> None:
        self.seen: dict[str, None] = {}

    def __str__(self) -> str:
        places = list(self.seen)
        return "; ".join(places[:_MOST_PLACES]) + ("; …" if len(places) > _MOST_PLACES else "")


class LineMarker:
    """Traces this thread from `start` to `stop`, which makes its Python about twice as slow."""

    def __init__(self, torch: Any) -> None:
        self._torch, self._last = torch, ""
        self._modules: list[tuple[FrameType, Any, str]] = []
        self._libraries = (
            os.path.dirname(torch.__file__) + os.sep,
            os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep,
            "<",
        )
        self._standard = sysconfig.get_path("stdlib")
        self._open_frames: list[FrameType] = []

    def start(self) -> None:
        frame: FrameType | None = sys._getframe()
        while frame:
            if self._is_users(frame):
                frame.f_trace = self._on_event
                self._open_frames.append(frame)
            frame = frame.f_back
        sys.settrace(self._on_call)

    def stop(self) -> None:
        sys.settrace(None)
        for frame in self._open_frames:
            frame.f_trace = None

    def hold(self, is_held: bool) -> None:
        """Pause or resume tracing, which would slow torch.compile."""
        sys.settrace(None if is_held else self._on_call)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        if frame.f_code.co_name == "forward" and isinstance(
            module := frame.f_locals.get("self"), self._torch.nn.Module
        ):
            self._modules.append((frame, module, self._name_of(module)))
            return self._on_event
        return self._on_event if self._is_users(frame) else None

    def _on_event(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "return" and self._modules and self._modules[-1][0] is frame:
            self._modules.pop()
        running = frame.f_back if event == "return" else frame
        while running and not self._is_users(running):
            running = running.f_back
        line = f"{os.path.basename(running.f_code.co_filename)}:{running.f_lineno}" if running else ""
        if (place := f"{line} in {self._modules[-1][2]}" if self._modules else line) != self._last:
            self._last = place
            with self._torch.profiler.record_function(MARK + place):
                pass
        return self._on_event

    def _name_of(self, module: Any) -> str:
        """Name a module, as in "Net.layers.0 (Linear)"."""
        kind = type(module).__name__
        if not self._modules:
            return kind
        _, parent, parent_name = self._modules[-1]
        path = next((name for name, child in parent.named_modules() if child is module), "")
        return f"{parent_name.partition(' ')[0]}.{path} ({kind})" if path else kind

    def _is_users(self, frame: FrameType) -> bool:
        file = frame.f_code.co_filename
        is_standard = file.startswith(self._standard) and "-packages" not in file
        return not is_standard and (file == "<string>" or not file.startswith(self._libraries))
