#!/bin/sh
# Fills the running Compose stack with real runs of the examples. "make fill" calls it; RUNS says how many of each.
set -eu
[ -f .env ] || { echo "There is no .env; copy .env.example to it and run: docker compose up -d" >&2; exit 2; }
. ./.env

export INFLUXDB_HOST="localhost:${INFLUXDB_PORT:-8086}" INFLUXDB_DATABASE="${INFLUXDB_DATABASE:-benchmarks}"
export INFLUXDB_TOKEN="ci:$INFLUXDB_CI_PASSWORD"
[ "${COMPOSE_PROFILES:-}" != v3 ] || INFLUXDB_TOKEN=$INFLUXDB3_TOKEN
examples=$(dirname "$0")

for _ in $(seq "${RUNS:-5}"); do
    BENCHMARK_LOG=digits python "$examples/digits.py"
    BENCHMARK_LOG=distilgpt2 python "$examples/distilgpt2.py" || [ $? = 3 ]
done
# A second ref for the Compare dashboard: the same code with tinygrad's optimiser off.
GITHUB_REF_NAME=noopt NOOPT=1 BENCHMARK_LOG=digits python "$examples/digits.py"
benchlog push
echo "Open http://localhost:${GRAFANA_PORT:-3000}"
