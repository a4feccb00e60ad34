#!/usr/bin/env bash
# The action's "upload": exports this commit's runs for the job that checks, and delivers what waits.
source "$(dirname "$0")/common.sh"

# Matrix jobs share their job's name, and an artifact's name can be used once.
name="benchlog-runs-$(od -An -N8 -tx1 /dev/urandom | tr -d ' \n')"
folder="$RUNNER_TEMP/benchlog-export"
rm -rf "$folder"
mkdir -p "$folder"
checked_out > "$folder/$name.commit"
[ -z "${JOB_TOTAL:-}" ] || echo "$GITHUB_JOB $JOB_TOTAL $JOB_INDEX" > "$folder/$name.job"
"$benchlog" export --samples --commit "$(checked_out)" | gzip > "$folder/$name.jsonl.gz"
echo "name=$name" >> "$GITHUB_OUTPUT"

if [ -n "${INFLUXDB_HOST:-}" ] && [ -n "${INFLUXDB_TOKEN:-}" ]; then
    "$benchlog" push || echo "::warning::Some runs did not reach InfluxDB. The job that checks tries again."
elif [ "${ARTIFACTS:-true}" = false ]; then
    echo "::error::This server has no artifacts for the action. Set INFLUXDB_HOST, or end this job with command: check."
    exit 2
fi
