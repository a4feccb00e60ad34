#!/bin/sh
# Makes the virtual environment $2 with Python $1: the one on PATH, or else conda-forge's.
set -eu
python="python$1"
if ! "$python" -c 'import ensurepip' 2>/dev/null; then
    python="$(dirname "$2")/python$1/bin/python"
    if [ ! -x "$python" ]; then
        if ! command -v micromamba >/dev/null; then
            echo "These tests need python$1 on PATH, or micromamba to install it." >&2
            exit 1
        fi
        micromamba create --quiet --yes --prefix "$PWD/${python%/bin/python}" --channel conda-forge "python=$1"
    fi
fi
"$python" -m venv "$2"
