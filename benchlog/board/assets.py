"""The board's files as a browser gets them."""

import re
import zlib
from graphlib import TopologicalSorter
from importlib.util import find_spec
from pathlib import Path

from benchlog.errors import BenchlogError

FOLDER = "board"
"""Holds everything but `index.html`."""
_WEB = Path(__file__).with_name("web")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\S+)";\n', re.M)


def files() -> dict[str, bytes]:
    """Return the content of each of the board's files, by its path from the site's root."""
    style, code = b"\n".join(path.read_bytes() for path in sorted(_WEB.glob("*.css"))), script().encode()
    # A browser or a proxy then never pairs one release's page with another's script.
    version = f"{zlib.crc32(style + code):08x}".encode()
    return {
        "index.html": (_WEB / "index.html").read_bytes().replace(b"?version", b"?" + version),
        f"{FOLDER}/icon.svg": (_WEB / "icon.svg").read_bytes(),
        f"{FOLDER}/board.css": style,
        f"{FOLDER}/board.js": code,
        f"{FOLDER}/plotly.js": _plotly(),
    }


def script() -> str:
    """Return the modules as one plain script, since a browser loads no module from `file://`.

    They share one block, in which a top-level name that two of them use is a syntax error.
    """
    sources = {path.name: path.read_text("utf-8") for path in sorted(_WEB.glob("*.js"))}
    order = TopologicalSorter({name: _IMPORT.findall(source) for name, source in sources.items()}).static_order()
    joined = "\n".join(re.sub(r"^export ", "", _IMPORT.sub("", sources[name]), flags=re.M) for name in order)
    return f'"use strict";\n{{\n{joined}}}\n'


def _plotly() -> bytes:
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise BenchlogError('the board draws with Plotly, which is not installed; run "pip install plotly".')
    return (Path(spec.origin).parent / "package_data/plotly.min.js").read_bytes()
