#!/usr/bin/env bash
# The action's "check": judges the runs of every job, and leaves the history for the cache.
set -euo pipefail
shopt -s nullglob
PATH="$RUNNER_TEMP/benchlog/bin:$PATH"

files=("$RUNNER_TEMP"/benchlog-runs/*.gz "$RUNNER_TEMP"/benchlog-history/*.gz)
[ ${#files[@]} = 0 ] || benchlog import "${files[@]}"

options=(--base "$BASE")
[ -n "${INFLUXDB_TOKEN:-}" ] || options+=(--no-pull)
if [ -n "${GITHUB_BASE_REF:-}" ]; then
    options+=(--comment --comment-key "$KEY" --require-baseline)
fi
status=0
benchlog check "${options[@]}" || status=$?

if [ -z "${GITHUB_BASE_REF:-}" ]; then
    mkdir -p "$RUNNER_TEMP/benchlog-history"
    benchlog export --ref "$GITHUB_REF_NAME" --since 180d | gzip > "$RUNNER_TEMP/benchlog-history/history.jsonl.gz"
    echo "save=true" >> "$GITHUB_OUTPUT"
fi
exit "$status"
