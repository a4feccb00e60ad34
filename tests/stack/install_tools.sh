#!/bin/sh
# Provides docker-compose and actionlint from conda-forge, unless they are on PATH.
set -eu
mkdir -p "$1/bin"
tools=$(cd "$1" && pwd)

if ! command -v docker-compose >/dev/null || ! command -v actionlint >/dev/null; then
    if ! command -v micromamba >/dev/null; then
        echo "This check needs docker-compose and actionlint on PATH, or micromamba to install them." >&2
        exit 1
    fi
    micromamba create --quiet --yes --prefix "$tools/conda" --channel conda-forge docker-compose actionlint
    ln -sf "$tools/conda/bin/docker-compose" "$tools/conda/bin/actionlint" "$tools/bin/"
fi
