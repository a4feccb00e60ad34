#!/usr/bin/env bash
# Writes, into the folder $1, what the benchlog on PATH stores. Run it once for each release that fixes a format, under
# "unshare -ru", so that the journal does not hold this machine's name.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
out=$(mkdir -p "$1" && cd "$1" && pwd)
cd "$(mktemp -d)"
hostname example
export BENCHLOG_MACHINE=box GITHUB_REF_NAME=main

for number in $(seq 10 21); do
    GITHUB_SHA=c$number BENCHMARK_LOG=gpt2 python -c "
from benchlog import log_event_instant, log_graph
for step in (9, 1, 1): log_event_instant('step_wall', step * (1 + ($number > 15) + $number % 3 / 100), unit='s')
log_graph('Training', {'loss': 0.5})"
done
export GITHUB_SHA=c22
echo 'benchmarks: {gpt2: {run: echo in 5 s, patterns: {step_wall: "in {}"}, visualization: "true"}}' > benchlog.yaml
benchlog run > /dev/null || test $? = 1
cp .benchlog/suites/2*/suite.json .benchlog/suites/alerts-terminal.json benchlog.yaml "$out"

# Knobs that differ, a profile, kernels, a proof, and the ids of imported runs.
cat > sums.py <<'END'
from benchlog import KernelTimeEvent, WallTimeEvent
from tinygrad import Tensor
for _ in range(4):
    with WallTimeEvent("step"), KernelTimeEvent("step"):
        Tensor([1.0, 2.0]).sum().item()
END
for size in 1 2; do DEV=PYTHON BS=$size BENCHMARK_LOG=sums python sums.py; done
BENCHLOG_PROFILE=1 BENCHMARK_LOG=loop python -c "
from benchlog import WallTimeEvent
for _ in range(30):
    with WallTimeEvent('step'): sorted(range(1000))"
echo '{"benchmark": "proven", "metric": "step_wall", "value": 2, "commit": "c22",
    "proof": {"base": "c21", "pairs": [[1, 2], [1.1, 2.1]], "p_value": 0.01, "method": "turns"}}' | benchlog import -
benchlog import "$here"/imported/*
benchlog export --samples > "$out/export.jsonl"

python - "$out" <<'END'
import sqlite3, sys

store = sqlite3.connect(".benchlog/store.sqlite")
version = store.execute("PRAGMA user_version").fetchone()[0]
open(f"{sys.argv[1]}/store.sql", "w").write("\n".join([*store.iterdump(), f"PRAGMA user_version = {version};\n"]))
END

BENCHLOG_DIR=killed BENCHMARK_LOG=killed python -c "
import os
from benchlog import WallTimeEvent, log_event_instant
for value in (3, 4): log_event_instant('tokens', value)
with WallTimeEvent('step'): pass
os._exit(0)"
gzip -9n < killed/journals/*.journal > "$out/journal.gz"
