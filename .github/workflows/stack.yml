# Starts the real stack with each InfluxDB, records the examples, and asks Grafana itself for every panel.
name: stack
on:
  push:
    branches: [main]
  pull_request:
    paths: [docker-compose.yml, "dashboards/**", "benchlog/influx/**", .github/workflows/stack.yml]
permissions:
  contents: read
jobs:
  stack:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        profile: [v1, v3]
    env:
      COMPOSE_PROFILES: ${{ matrix.profile }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: docker compose up --detach --wait
      - run: GITHUB_REF_NAME=main make fill RUNS=2
      - run: |
          GRAFANA_ADMIN_PASSWORD=$(docker compose run --rm -T secrets show | sed -n 's/^GRAFANA_ADMIN_PASSWORD=//p') \
            GRAFANA_PORT=3000 .venv/bin/python -m tests.stack.ask_grafana
      - run: docker compose logs
        if: failure()
