#!/usr/bin/env bash
# The action's "upload": exports this commit's runs for the job that checks, and delivers what waits.
set -euo pipefail
PATH="$RUNNER_TEMP/benchlog/bin:$PATH"

# Matrix jobs share their job's name, and an artifact's name can be used once.
name="benchlog-runs-$(od -An -N8 -tx1 /dev/urandom | tr -d ' \n')"
rm -rf "$RUNNER_TEMP/benchlog-export"
mkdir -p "$RUNNER_TEMP/benchlog-export"
benchlog export --samples --commit "$GITHUB_SHA" | gzip > "$RUNNER_TEMP/benchlog-export/$name.jsonl.gz"
echo "name=$name" >> "$GITHUB_OUTPUT"

if [ -n "${INFLUXDB_HOST:-}" ] && [ -n "${INFLUXDB_TOKEN:-}" ]; then
    benchlog push || echo "::warning::Some runs did not reach InfluxDB. They are in the artifact $name."
fi
