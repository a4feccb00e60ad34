#!/usr/bin/env bash
# Measures this job's suspects against the base, on this runner. It stores the proofs, and "check" gives the verdict.
source "$(dirname "$0")/common.sh"

# A job that collects the runs of others has neither their runners nor their dependencies.
others=("$RUNNER_TEMP"/benchlog-runs/*.gz)
[ ${#others[@]} = 0 ] || exit 0

files=("$history"/*.gz)
[ ${#files[@]} = 0 ] || "$benchlog" import "${files[@]}" > /dev/null
# A verdict is on this job alone, which knows nothing of the others' series. So any will do, whatever its status.
confirm() {
    [ -n "$(GITHUB_STEP_SUMMARY='' "$benchlog" check --budget "$BUDGET" --base "$BASE" "$@" || true)" ]
}
{ [ -n "${INFLUXDB_TOKEN:-}" ] && confirm; } || confirm --no-pull ||
    echo "::warning::Nothing was confirmed, so the verdict rests on the history alone."
