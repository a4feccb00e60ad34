"""Finds a server that a side called, that runs outside it, and that may run this repository's code.

Both sides of a pair would call that same server, so the pair could not show what a commit did to it.
"""

import ipaddress
import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import psutil

_CURE = "start it with `service` in benchlog.yaml, so that each side has its own"
_DATABASE_PORTS = {
    *(1433, 1521, 2379, 3306, 5432, 5672, 5984, 6333, 6334, 6379, 6432, 7687, 8086, 8123, 8181, 9042, 9092, 9200),
    *(11211, 19530, 26257, 27017),
}
_DNS_PORT = 53
_DATABASE = re.compile(r"postgres|mysql|mariadb|redis|valkey|mongo|influx|memcached|clickhouse|etcd|qdrant|\.s\.PGSQL")
_SYSTEM_SOCKET = re.compile(r"/(var/)?run/|/dev/|/var/lib/sss/|/tmp/\.X11-unix/")
_FORWARDER = re.compile(r"docker|rootless|slirp4netns|pasta|gvproxy|vpnkit|conmon|kubectl")
_INTERPRETER = re.compile(r"(python|pypy|node|deno|bun|ruby|perl|php|java|dotnet|julia|lua|beam)", re.IGNORECASE)
_IMPORT_PATHS = ("PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH")


def problem(called: Collection[str], root: Path, has_compiled_changes: bool) -> str:
    """Return why a side that called these addresses proves nothing, or "". `root` is the user's working tree.

    Call it when the side's own processes have ended, so that whoever still listens is outside it.
    """
    local = sorted(filter(_may_be_ours, called))
    if not local:
        return ""
    listeners = list(_listeners())
    for address in local:
        port = "" if address.startswith("/") else address.rpartition(" ")[2]
        name = f"port {port}" if port else address
        owners = {pid for own, pid in listeners if _reaches(address, own)}
        for pid in sorted(owners, key=lambda pid: pid or 0):
            runs_our_code = _runs_code_of(pid, root.resolve(), has_compiled_changes)
            if runs_our_code:
                return f"both sides call the same server at {name} (process {pid}), of this repository; {_CURE}"
            is_known = int(port) in _DATABASE_PORTS if port else _DATABASE.search(name) or _SYSTEM_SOCKET.match(name)
            if runs_our_code is None and not is_known:
                return f"both sides call the same server at {name}, and there is no telling whose code it runs; {_CURE}"
    return ""


def _may_be_ours(address: str) -> bool:
    """Say whether an address is on this machine, and is not that of a name server."""
    if address.startswith("/"):
        return True
    text, _, port = address.rpartition(" ")
    host = _host(text)
    own = {each.address.partition("%")[0] for addresses in psutil.net_if_addrs().values() for each in addresses}
    return int(port) != _DNS_PORT and (host.is_loopback or host.is_unspecified or str(host) in own)


def _host(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    host = ipaddress.ip_address(text)
    return getattr(host, "ipv4_mapped", None) or host


def _reaches(called: str, listening: str) -> bool:
    if called.startswith("/") or listening.startswith("/"):
        return called.startswith("/") and os.path.realpath(called) == os.path.realpath(listening)
    (host, port), (own_host, own_port) = called.split(), listening.split()
    hosts = _host(host), _host(own_host)
    return port == own_port and (hosts[0] == hosts[1] or any(each.is_unspecified for each in hosts))


def _listeners() -> Iterator[tuple[str, int | None]]:
    """Yield each address that is listened on, with its process if that can be seen."""
    for connection in psutil.net_connections("tcp"):
        if connection.status == psutil.CONN_LISTEN and connection.laddr:
            yield f"{connection.laddr.ip} {connection.laddr.port}", connection.pid
    for connection in psutil.net_connections("unix"):
        if (path := str(connection.laddr)).startswith("/"):
            yield path, connection.pid
        elif path and connection.pid and not path.startswith("@"):
            with suppress(psutil.Error):
                yield os.path.join(psutil.Process(connection.pid).cwd(), path), connection.pid


def _runs_code_of(pid: int | None, root: Path, has_compiled_changes: bool) -> bool | None:
    """Say whether the process may run the repository's code. Return None if that cannot be seen."""
    if pid is None:
        return None
    try:
        process = psutil.Process(pid)
        program = Path(process.exe())
        if _FORWARDER.search(program.name):
            return None
        if _DATABASE.match(program.name) and not has_compiled_changes:  # It was only downloaded into the tree.
            return False
        paths = [program, *(Path(each.path) for each in process.memory_maps(grouped=False) if "x" in each.perms)]
        if _INTERPRETER.match(program.name) or "/go-build" in str(program):
            paths += _import_paths(process)
    except psutil.NoSuchProcess:
        return False
    except psutil.Error:
        return None
    return any(Path(os.path.realpath(path)).is_relative_to(root) for path in paths if path.is_absolute())


def _import_paths(process: psutil.Process) -> Iterator[Path]:
    """Yield the places from which an interpreter may load code, and those that its packages were installed from."""
    folder, env, words = Path(process.cwd()), process.environ(), process.cmdline()
    yield folder
    yield from (folder / word.rpartition("=")[2] for word in words)
    yield from (folder / entry for name in _IMPORT_PATHS for entry in env.get(name, "").split(os.pathsep))
    # A virtual environment's Python is a link, so only the command's own words lead to that environment.
    named = words[0] if words else ""
    program = folder / named if os.sep in named else Path(shutil.which(named, path=env.get("PATH")) or process.exe())
    for pattern in ("*.pth", "*.dist-info/direct_url.json"):
        for file in program.parent.parent.glob(f"lib/python*/*-packages/{pattern}"):
            with suppress(OSError):
                places = re.findall(r'(?:^|"file://)(/[^"\n]+)', file.read_text(errors="replace"), re.MULTILINE)
                yield from (Path(unquote(place)) for place in places)
