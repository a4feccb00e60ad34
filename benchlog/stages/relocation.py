"""Makes paths into the working tree lead into a checkout."""

import re
from pathlib import Path


def relocated(text: str, user_root: Path, root: Path) -> str:
    """Return the text with its paths into the working tree leading into a checkout.

    A virtual environment inside the working tree stays where it is.
    """

    def move(match: re.Match[str]) -> str:
        path = Path(match[0])
        is_shared = any(is_environment(folder) for folder in (path, *path.parents) if folder.is_relative_to(user_root))
        return match[0] if is_shared else f"{root}{match[1] or ''}"

    return re.sub(rf"(?<![\w./-]){re.escape(str(user_root))}(/[^\s:\"']*)?(?![\w.-])", move, text)


def is_environment(folder: Path) -> bool:
    """Return whether the folder holds installed packages, which are not copied into a checkout."""
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
