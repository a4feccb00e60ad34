#!/usr/bin/env bash
# Writes, into the folder $1, what the benchlog on PATH stores and prints. Run it once for each release that fixes a
# format, under "unshare -ru", so that the journal does not hold this machine's name.
set -euo pipefail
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
benchlog export --samples > "$out/export.jsonl"

python - "$out" <<'END'
import json, sqlite3, subprocess, sys
from benchlog import cli

store = sqlite3.connect(".benchlog/store.sqlite")
version = store.execute("PRAGMA user_version").fetchone()[0]
open(f"{sys.argv[1]}/store.sql", "w").write("\n".join([*store.iterdump(), f"PRAGMA user_version = {version};\n"]))

def options(parser, prefix=""):
    for action in parser._actions:
        yield from (f"{prefix}{option}" for option in action.option_strings)
        for name, child in action.choices.items() if isinstance(action.choices, dict) else ():
            yield from options(child, f"{prefix}{name} ")

commands = ["check", "changes", "compare c21 c22", "report", "run --dry-run", "show --last 1"]
printed = {c: json.loads(subprocess.run(["benchlog", *c.split(), "--json"], capture_output=True).stdout) for c in commands}
printed["report"]["folder"] = ""
said = {"options": sorted(options(cli.build_parser(list(cli.COMMANDS)))), "json": printed}
open(f"{sys.argv[1]}/printed.json", "w").write(json.dumps(said) + "\n")
END

BENCHLOG_DIR=killed BENCHMARK_LOG=killed python -c "
import os
from benchlog import WallTimeEvent, log_event_instant
for value in (3, 4): log_event_instant('tokens', value)
with WallTimeEvent('step'): pass
os._exit(0)"
gzip -9n < killed/journals/*.journal > "$out/journal.gz"
