#!/bin/sh
# Fills the running Compose stack with real runs of the examples. "make fill" calls it; RUNS says how many of each.
set -eu
shown=$(docker compose run --rm -T secrets show)
setting() { printf '%s\n' "$shown" | sed -n "s/^$1=//p"; }
INFLUXDB_HOST=$(setting INFLUXDB_HOST)
INFLUXDB_DATABASE=$(setting INFLUXDB_DATABASE)
INFLUXDB_TOKEN=$(setting INFLUXDB_TOKEN)
export INFLUXDB_HOST INFLUXDB_DATABASE INFLUXDB_TOKEN
examples=$(dirname "$0")

for _ in $(seq "${RUNS:-5}"); do
    BENCHMARK_LOG=digits python "$examples/digits.py"
    BENCHMARK_LOG=distilgpt2 python "$examples/distilgpt2.py" || [ $? = 3 ]
done
benchlog check || true  # For the Status dashboard, whatever the verdict.
# A second ref for the Compare dashboard: the same code with tinygrad's optimiser off.
GITHUB_REF_NAME=noopt NOOPT=1 BENCHMARK_LOG=digits python "$examples/digits.py"
benchlog push
echo 'For the address and password of Grafana, run "docker compose run --rm secrets show".'
