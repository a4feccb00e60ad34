"""Finds a server that a side called, that runs outside it, and that may run this repository's code.

Both sides of a pair would call that same server, so the pair could not show what a commit did to it.
"""

import functools
import ipaddress
import os
import re
import shutil
import socket
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from urllib.parse import unquote
from urllib.request import getproxies

import psutil

from benchlog.workspace import git_in

_CURE = "start it with `service` in benchlog.yaml, so that each side has its own"
_DATABASE_PORTS = {
    *(1433, 1521, 2379, 3306, 5432, 5672, 5984, 6333, 6334, 6379, 6432, 7687, 8086, 8123, 8181, 9042, 9092, 9200),
    *(11211, 19530, 26257, 27017),
}
_DNS_PORT = 53
_DATABASE = re.compile(r"postgres|mysql|mariadb|redis|valkey|mongo|influx|memcached|clickhouse|etcd|qdrant|\.s\.PGSQL")
_SYSTEM_SOCKET = re.compile(r"/(var/)?run/|/dev/|/var/lib/sss/|/tmp/\.X11-unix/")
_FORWARDER = re.compile(r"docker|rootless|slirp4netns|pasta|gvproxy|vpnkit|conmon|kubectl")
_PROXY = re.compile(r"nginx|haproxy|envoy|caddy|traefik|httpd|apache|varnish|squid|socat|ssh|stunnel|\w*proxy")
_INTERPRETER = re.compile(r"(python|pypy|node|deno|bun|ruby|perl|php|java|dotnet|julia|lua|beam)", re.IGNORECASE)
_IMPORT_PATHS = ("PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH")
_SOURCE = re.compile(r"\.(py|pyx|[cm]?[jt]s|rb|php|lua|jl|exs?|java|kt|scala|cs|go|rs|zig|c|cc|cpp|cu|h|hpp|sql)$")
_SETTINGS = re.compile(r"\.(ya?ml|toml|json|ini|cfg|env)$")
_BESIDE_THE_PROGRAM = re.compile(r"(^|/)((docs?|tests?|\.\w+)/|test_|(conftest|setup|noxfile)\.py$)|[._]test\.\w+$")
_WORDS_OF_SERVERS = (
    *("http.server", "socketserver", "create_server(", "start_server(", ".listen(", "start_response", "uvicorn"),
    *("FastAPI(", "Flask(", "Starlette(", "django.", "web.Application(", "websockets.serve", "grpc.server("),
    *("grpc.aio.server(", "serve.deployment", "TritonPythonModel", "ListenAndServe", "TcpListener", "RestController"),
)


class Code(Enum):
    """Whose code a server runs."""

    OURS = auto()
    HIDDEN = auto()
    """It is on this machine and cannot be looked into, like a container's."""
    ANYONES = auto()
    """It may be a proxy, or it is on another host of a private network."""
    LIKELY_OTHERS = auto()
    """It is on the internet, like a model hub, or is a program of this machine with no tie to the working tree."""


def find(called: Collection[str], root: Path, has_compiled_changes: bool) -> dict[str, Code]:
    """Return the servers at these addresses by their names, less databases and the system's own.

    `root` is the user's working tree. Call it when the side's processes have ended, so that none of those listens.
    """
    local, servers = set(filter(_is_local, called)), {}
    try:
        listeners = list(_listeners()) if local else []
    except psutil.AccessDenied:  # Only root may ask on macOS.
        local, listeners = set(), []
    code_of = functools.cache(lambda pid: _code_of(pid, root.resolve(), has_compiled_changes))
    for address in sorted(called):
        if address not in local and not address.startswith("/") and not _is_well_known(address):
            servers[address.replace(" ", " port ")] = _code_elsewhere(address)
    for address, pid in ((each, pid) for each in sorted(local) for own, pid in listeners if _reaches(each, own)):
        name = address if address.startswith("/") else f"port {address.split()[1]}"
        if (code := code_of(pid)) is Code.OURS:
            servers[f"{name} (process {pid})"] = code
        elif code and not _is_well_known(address):
            # Any program may pass its calls on to another that listens here.
            behind = (code_of(other) for own, other in listeners if not own.startswith("/") and other != os.getpid())
            servers[name] = Code.ANYONES if code is Code.LIKELY_OTHERS and Code.OURS in behind else code
    return servers


def problem(servers: Mapping[str, Code]) -> str:
    """Return why sides that called these servers prove nothing, whatever the commit has changed, or ""."""
    for name, code in servers.items():
        if code is Code.OURS:
            return f"both sides call the same server at {name}, of this repository; {_CURE}"
        if code is Code.HIDDEN:
            return f"both sides call the same server at {name}, and there is no telling whose code it runs; {_CURE}"
    return ""


def suspect(servers: Mapping[str, Code], has_server: bool) -> str:
    """Return the name of a server that may run a change which no side ran, or "".

    One that is likely another's counts only if the repository has a server. Else a job that asks a model hub would be
    unproven at most commits.
    """
    suspects = [name for name, code in servers.items() if code is Code.ANYONES]
    if has_server:
        suspects += servers
    return next(iter(suspects), "")


def problem_with(server: str, unrun: str) -> str:
    cure = f"if that server is this repository's, {_CURE}; if not, call it in a `setup`, or record the base's history"
    return f"the change to {unrun} ran on neither side, and may run in the server that both call at {server}; {cure}"


def has_code_of_server(root: Path, own_service: Collection[Path]) -> bool:
    """Say whether a checkout has the code of a server, apart from the files of the side's `own_service`."""
    serving = filter(is_source, git_in(root).files_with(_WORDS_OF_SERVERS))
    return any(root / name not in own_service for name in serving)


def settings_among(files: Collection[str], root: Path) -> Iterator[str]:
    """Yield the files that may configure a server: by their kind, or since the repository's code names them."""
    for name in sorted(files):
        if _BESIDE_THE_PROGRAM.search(name):
            continue
        is_named = _SETTINGS.search(name) and any(map(is_source, git_in(root).files_with([os.path.basename(name)])))
        if is_named or name.endswith((".conf", ".pbtxt", "Caddyfile")):
            yield name


def is_source(name: str) -> bool:
    """Say whether a file of the repository is code that a server could run, as against tests, docs and data."""
    return bool(_SOURCE.search(name)) and not _BESIDE_THE_PROGRAM.search(name)


def _is_local(address: str) -> bool:
    if address.startswith("/"):
        return os.path.exists(address)  # Every program tries some sockets that are not there, such as nscd's.
    host = _host(address.split()[0])
    own = {each.address.partition("%")[0] for addresses in psutil.net_if_addrs().values() for each in addresses}
    return host.is_loopback or host.is_unspecified or str(host) in own


def _is_well_known(address: str) -> bool:
    if address.startswith("/"):
        return bool(_DATABASE.search(address) or _SYSTEM_SOCKET.match(address))
    return int(address.split()[1]) in (*_DATABASE_PORTS, _DNS_PORT)


def _code_elsewhere(address: str) -> Code:
    """Judge a server by its address alone. The proxy of HTTPS_PROXY and the like stands for the internet."""
    text, port = address.split()
    is_proxy = any(url.rstrip("/").endswith(f":{port}") for url in getproxies().values())
    host = _host(text)
    return Code.LIKELY_OTHERS if host.is_global or host.is_loopback or is_proxy else Code.ANYONES


def _host(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    try:
        host = ipaddress.ip_address(text)
    except ValueError:  # Python's audit gives a name as the program wrote it.
        host = ipaddress.ip_address("0.0.0.0")
        with suppress(OSError, ValueError):
            host = ipaddress.ip_address(socket.gethostbyname(text))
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


def _code_of(pid: int | None, root: Path, has_compiled_changes: bool) -> Code | None:
    """Say whose code a process of this machine runs. Return None for a database, or if it has ended."""
    if pid is None:
        return Code.HIDDEN
    try:
        process = psutil.Process(pid)
        program = Path(process.exe())
        if _FORWARDER.search(program.name):
            return Code.HIDDEN
        if _DATABASE.match(program.name) and not has_compiled_changes:  # It was only downloaded into the tree.
            return None
        paths = [program, *(Path(each.path) for each in process.memory_maps(grouped=False) if "x" in each.perms)]
        if _INTERPRETER.match(program.name) or "/go-build" in str(program):
            paths += _import_paths(process)
    except psutil.NoSuchProcess:
        return None
    except psutil.Error:
        return Code.HIDDEN
    if any(Path(os.path.realpath(path)).is_relative_to(root) for path in paths if path.is_absolute()):
        return Code.OURS
    if _DATABASE.match(program.name):
        return None
    return Code.ANYONES if _PROXY.match(program.name) else Code.LIKELY_OTHERS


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
