#!/usr/bin/env bash
# Measures this job's suspects against the base, on this runner. It stores the proofs, and "check" gives the verdict.
set -euo pipefail
shopt -s nullglob
# It stays off PATH, so that the benchmarks still find the job's own Python.
benchlog="$RUNNER_TEMP/benchlog/bin/benchlog"

# A job that collects the runs of others has neither their runners nor their dependencies.
others=("$RUNNER_TEMP"/benchlog-runs/*.gz)
[ ${#others[@]} = 0 ] || exit 0

if [ "$(git rev-parse --is-shallow-repository 2>/dev/null)" = true ]; then
    git fetch --quiet --no-tags --deepen=50 origin "$GITHUB_SHA" || echo "::warning::The base could not be fetched."
fi
options=(--confirm --budget "$BUDGET" --base "$BASE")
if [ -z "${INFLUXDB_TOKEN:-}" ]; then
    options+=(--no-pull)
    history=("$RUNNER_TEMP"/benchlog-history/*.gz)
    [ ${#history[@]} = 0 ] || "$benchlog" import "${history[@]}"
fi
# Status 1 is a verdict on this job alone, which knows nothing of the others' series.
GITHUB_STEP_SUMMARY='' "$benchlog" check "${options[@]}" > /dev/null || [ $? = 1 ] ||
    echo "::warning::Nothing was confirmed, so the verdict rests on the history alone."
