#!/bin/sh
# Unpacks Debian's influxd, git-lfs, hyperfine and valgrind into the given folder, unless they are on PATH. Needs no root.
set -eu
mkdir -p "$1/bin"
tools=$(cd "$1" && pwd)

unpack() {
    program=$1
    package=$2
    command -v "$program" >/dev/null && return
    if ! command -v apt-get >/dev/null; then
        echo "The tests need $program on PATH; install InfluxDB 1.x, git-lfs, hyperfine and valgrind." >&2
        exit 1
    fi
    apt="apt-get -qq -o Dir::State::Lists=$tools/apt/lists -o Dir::Cache=$tools/apt/cache -o APT::Sandbox::User=$(id -un)"
    if [ ! -e "$tools/apt/updated" ]; then
        mkdir -p "$tools/apt/lists/partial" "$tools/apt/cache"
        $apt update
        touch "$tools/apt/updated"
    fi
    (cd "$tools/apt" && $apt download "$package" && dpkg -x "$package"_*.deb "$tools/debian" && rm "$package"_*.deb)
    ln -sf "$(find "$tools/debian/usr" -path "*bin/$program")" "$tools/bin/$program"
}

unpack influxd influxdb
unpack git-lfs git-lfs
unpack hyperfine hyperfine
if ! command -v valgrind >/dev/null; then
    unpack valgrind valgrind
    # It looks for its tools under /usr unless it is told where they are.
    rm "$tools/bin/valgrind"
    printf '#!/bin/sh\nVALGRIND_LIB="%s/libexec/valgrind" exec "%s/bin/valgrind.bin" "$@"\n' \
        "$tools/debian/usr" "$tools/debian/usr" > "$tools/bin/valgrind"
    chmod +x "$tools/bin/valgrind"
fi
