"""A user's own virtual environment, and a folder of small real wheels that stands for their index."""

import hashlib
import shutil
import sysconfig
import venv
import zipfile
from pathlib import Path

from tests.support import library


class Index:
    def __init__(self, project):
        self._project, self.folder = project, project.folder.parent / "index"
        self.venv = project.folder.parent / "venv"
        self.python = str(self.venv / "bin/python")
        self.folder.mkdir()
        venv.create(self.venv, symlinks=True)
        self.site = next(self.venv.glob("lib/*/site-packages"))
        (self.site / "ours.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
        project.env |= {"PATH": f"{self.venv}/bin:{project.env['PATH']}", "UV_CACHE_DIR": f"{self.folder}-cache"}
        project.env |= {"PIP_CONFIG_FILE": "/dev/null", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(self.folder)}

    def publish(self, name, version, code="COST = 0", requires=()):
        about = f"{name}-{version}.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        files = {
            f"{name}.py": code,
            f"{about}/METADATA": metadata + "".join(f"Requires-Dist: {each}\n" for each in requires),
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{about}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{about}/RECORD"])
        with zipfile.ZipFile(self.folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)

    def install(self, *requirements):
        options = ["--python", self.python, "--no-index", "--find-links", self.folder]
        self._project.execute(["uv", "pip", "install", *options, *requirements])
        # uv leaves a lone module's byte code, which Python trusts if the next version has the same size and second.
        shutil.rmtree(self.site / "__pycache__", ignore_errors=True)

    def commit(self, files, uses="dep"):
        """A commit of these files, whose step takes a second and the COST of each package that it uses."""
        if not (self._project.folder / ".git").exists():
            costs = " + ".join(f"{name}.COST" for name in uses.split())
            library.commit(self._project, 1, text=f"import {', '.join(uses.split())}\nSECONDS = {{}} + {costs}")
        for name, text in files.items():
            self._project.write(name, text)
        self._project.git("add", *files)
        return self._project.commit()

    def record(self, *flags, **env):
        self._project.execute([self.python, *flags, "bench.py"], **env)


def fingerprint(*folders):
    """A digest of each file and the target of each link, less git's own files and the store."""
    found = {}
    for path in (path for folder in folders for path in Path(folder).rglob("*")):
        if not {".git", ".benchlog"} & set(path.parts):
            content = path.is_file() and hashlib.sha256(path.read_bytes()).digest()
            found[path] = path.readlink() if path.is_symlink() else content
    return found
