# InfluxDB, Grafana and the board for benchlog, on this machine only.
#
#   cp .env.example .env               then change the passwords
#   docker compose up -d               with InfluxDB 1.12
#   docker compose --profile v3 up -d  with InfluxDB 3 Core instead
name: benchlog

x-influxdb: &influxdb
  restart: unless-stopped
  networks:
    default:
      aliases: [influxdb]

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 24

x-grafana: &grafana
  image: grafana/grafana:13.2.3
  restart: unless-stopped
  ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
  volumes:
    - grafana:/var/lib/grafana
    - ./dashboards:/etc/benchlog/dashboards:ro
    - ./dashboards/provisioning/alerting:/etc/grafana/provisioning/alerting:ro
    - ./dashboards/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
    - ./dashboards/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
  healthcheck:
    <<: *health
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

x-grafana-environment: &grafana-environment
  GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?copy .env.example to .env}
  GF_AUTH_ANONYMOUS_ENABLED: ${GRAFANA_ANONYMOUS:-true}
  GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/benchlog/dashboards/status.json
  GF_ANALYTICS_REPORTING_ENABLED: "false"
  GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false" # Or the pinned image updates its plugins as it starts.
  INFLUXDB_DATABASE: ${INFLUXDB_DATABASE:-benchmarks}

x-board: &board
  build:
    context: .
    # From the archive that "benchlog grafana init" writes, or else from this folder, which is then a clone of benchlog.
    dockerfile_inline: |
      FROM python:3.13-slim
      RUN apt-get update && apt-get install -y --no-install-recommends git && git config --system safe.directory '*'
      RUN --mount=type=bind,target=/source,rw \
        pip install --no-cache-dir "$$(ls /source/benchlog-source.zip 2>/dev/null || echo /source)"
  command: [benchlog, serve, --host, 0.0.0.0, --allow-host, "${BOARD_HOST:-localhost}"]
  working_dir: /repository
  init: true
  restart: unless-stopped
  ports: ["127.0.0.1:${BOARD_PORT:-6226}:6226"]
  volumes:
    - board:/var/lib/benchlog
    - ${BOARD_REPOSITORY:-.}:/repository:ro
  healthcheck:
    <<: *health
    test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 6226))"]

x-board-environment: &board-environment
  BENCHLOG_DIR: /var/lib/benchlog
  BENCHLOG_BOARD_PASSWORD: ${BENCHLOG_BOARD_PASSWORD:-}
  GRAFANA_URL: ${GRAFANA_URL:-http://localhost:${GRAFANA_PORT:-3000}}
  INFLUXDB_HOST: http://influxdb:8086
  INFLUXDB_DATABASE: ${INFLUXDB_DATABASE:-benchmarks}

services:
  influxdb:
    <<: *influxdb
    profiles: ["", v1] # The empty name is the profile in force when none is chosen.
    image: influxdb:1.12.4
    ports: ["127.0.0.1:${INFLUXDB_PORT:-8086}:8086"]
    volumes: [influxdb:/var/lib/influxdb]
    # The image's first start does not quote the database's name, and a failure there leaves the volume without users.
    entrypoint: [bash, -ec]
    command:
      - |
        [[ $$INFLUXDB_DB =~ ^[A-Za-z_][A-Za-z0-9_]*$$ || -d /var/lib/influxdb/meta ]] ||
          { echo "INFLUXDB_DATABASE in .env may have only letters, digits and _; replace each dash" >&2; exit 1; }
        exec /entrypoint.sh influxd
    environment:
      INFLUXDB_DB: ${INFLUXDB_DATABASE:-benchmarks}
      INFLUXDB_HTTP_AUTH_ENABLED: "true"
      INFLUXDB_HTTP_PPROF_ENABLED: "false"
      INFLUXDB_REPORTING_DISABLED: "true"
      INFLUXDB_ADMIN_USER: admin
      INFLUXDB_ADMIN_PASSWORD: ${INFLUXDB_ADMIN_PASSWORD:?copy .env.example to .env}
      INFLUXDB_USER: ci
      INFLUXDB_USER_PASSWORD: ${INFLUXDB_CI_PASSWORD:?copy .env.example to .env}
      INFLUXDB_READ_USER: grafana
      INFLUXDB_READ_USER_PASSWORD: ${INFLUXDB_GRAFANA_PASSWORD:?copy .env.example to .env}
      # Samples cost one series and one value of the tag `id` for each run, so the index lives on disk and the
      # default limits (a million series, 100,000 values) are off.
      INFLUXDB_DATA_INDEX_VERSION: tsi1
      INFLUXDB_DATA_MAX_SERIES_PER_DATABASE: "0"
      INFLUXDB_DATA_MAX_VALUES_PER_TAG: "0"
    healthcheck:
      <<: *health
      # By name, since the server that creates the users on the first start listens on loopback alone.
      test: [CMD, curl, -fsS, "http://influxdb:8086/ping"]

  grafana:
    <<: *grafana
    profiles: ["", v1]
    depends_on:
      influxdb: { condition: service_healthy }
    environment:
      <<: *grafana-environment
      INFLUXDB_TOKEN: grafana:${INFLUXDB_GRAFANA_PASSWORD}

  board:
    <<: *board
    profiles: ["", v1]
    depends_on:
      influxdb: { condition: service_healthy }
    environment:
      <<: *board-environment
      INFLUXDB_TOKEN: grafana:${INFLUXDB_GRAFANA_PASSWORD}

  influxdb-v3:
    <<: *influxdb
    profiles: [v3]
    image: influxdb:3.11.1-core
    ports: ["127.0.0.1:${INFLUXDB_PORT:-8086}:8086"]
    volumes: [influxdb-v3:/var/lib/influxdb3]
    environment:
      TOKEN: ${INFLUXDB3_TOKEN:-}
      INFLUXDB3_DISABLE_TELEMETRY_UPLOAD: "true"
    entrypoint: [bash, -ec]
    command:
      - |
        [[ $$TOKEN == apiv3_?* ]] || { echo "INFLUXDB3_TOKEN in .env must begin with apiv3_" >&2; exit 1; }
        umask 077
        printf '{"token": "%s", "name": "_admin"}' "$$TOKEN" > /tmp/admin-token.json
        exec influxdb3 serve --node-id benchlog --object-store file --data-dir /var/lib/influxdb3 \
          --http-bind 0.0.0.0:8086 --admin-token-file /tmp/admin-token.json --disable-authz health,ping \
          --query-file-limit 20000 --gen1-lookback-duration 1825d
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, "http://127.0.0.1:8086/health"]

  influxdb-v3-database:
    profiles: [v3]
    image: influxdb:3.11.1-core
    depends_on:
      influxdb-v3: { condition: service_healthy }
    environment:
      INFLUXDB3_HOST_URL: http://influxdb:8086
      INFLUXDB3_AUTH_TOKEN: ${INFLUXDB3_TOKEN:-}
      DATABASE: ${INFLUXDB_DATABASE:-benchmarks}
    entrypoint: [bash, -ec]
    command:
      - influxdb3 show databases --format csv | grep -qxF "$$DATABASE" || influxdb3 create database "$$DATABASE"

  grafana-v3:
    <<: *grafana
    profiles: [v3]
    depends_on:
      influxdb-v3-database: { condition: service_completed_successfully }
    environment:
      <<: *grafana-environment
      INFLUXDB_TOKEN: ${INFLUXDB3_TOKEN:-}

  board-v3:
    <<: *board
    profiles: [v3]
    depends_on:
      influxdb-v3-database: { condition: service_completed_successfully }
    environment:
      <<: *board-environment
      INFLUXDB_TOKEN: ${INFLUXDB3_TOKEN:-}

volumes:
  board:
  grafana:
  influxdb:
  influxdb-v3:
