# InfluxDB, Grafana and the board for benchlog, on this machine only.
#
#   docker compose up -d                   with InfluxDB 1.12; .env.example has the options, such as InfluxDB 3 Core
#   docker compose run --rm secrets show   prints the passwords, and the variables for CI
#
# Compose reads $$ in the scripts below as one $.
name: benchlog

x-influxdb: &influxdb
  restart: unless-stopped
  networks:
    default:
      aliases: [influxdb]

x-after-secrets: &after-secrets
  secrets: { condition: service_completed_successfully, restart: true }

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 24

x-grafana: &grafana
  image: grafana/grafana:13.2.3
  restart: unless-stopped
  ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
  entrypoint: [sh, -ec]
  command:
    - |
      GF_SECURITY_ADMIN_PASSWORD=$$(cat /secrets/grafana/password)
      INFLUXDB_TOKEN=$$(cat "$$TOKEN_FILE")
      export GF_SECURITY_ADMIN_PASSWORD INFLUXDB_TOKEN
      # Grafana reads that password only when it creates its database.
      digest=$$(sha256sum < /secrets/grafana/password)
      applied=/var/lib/grafana/benchlog-password.sha256
      if [ -e /var/lib/grafana/grafana.db ] && [ "$$digest" != "$$(cat $$applied 2>/dev/null)" ]; then
        echo "Setting the password of Grafana's user admin."
        printf '%s\n' "$$GF_SECURITY_ADMIN_PASSWORD" |
          grafana cli --homepath /usr/share/grafana admin reset-admin-password --password-from-stdin
      fi
      echo "$$digest" > $$applied
      exec /run.sh
  volumes:
    - grafana:/var/lib/grafana
    - grafana-secrets:/secrets/grafana:ro
    - influxdb-v3-secrets:/secrets/influxdb-v3:ro
    - ./dashboards:/etc/benchlog/dashboards:ro
    - ./dashboards/provisioning/alerting:/etc/grafana/provisioning/alerting:ro
    - ./dashboards/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
    - ./dashboards/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
  healthcheck:
    <<: *health
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

x-grafana-environment: &grafana-environment
  GF_AUTH_ANONYMOUS_ENABLED: "false" # Any viewer can send any query to the data source.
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
  entrypoint:
    - sh
    - -ec
    - |
      BENCHLOG_BOARD_PASSWORD=$$(cat /secrets/board/password)
      INFLUXDB_TOKEN=$$(cat "$$TOKEN_FILE")
      export BENCHLOG_BOARD_PASSWORD INFLUXDB_TOKEN
      exec "$$@"
    - board
  command: [benchlog, serve, --host, 0.0.0.0, --allow-host, "${BOARD_HOST:-localhost}"]
  working_dir: /repository
  init: true
  restart: unless-stopped
  ports: ["127.0.0.1:${BOARD_PORT:-6226}:6226"]
  volumes:
    - board:/var/lib/benchlog
    - board-secrets:/secrets/board:ro
    - influxdb-v3-secrets:/secrets/influxdb-v3:ro
    - ${BOARD_REPOSITORY:-.}:/repository:ro
  healthcheck:
    <<: *health
    test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 6226))"]

x-board-environment: &board-environment
  BENCHLOG_DIR: /var/lib/benchlog
  GRAFANA_URL: ${GRAFANA_URL:-http://localhost:${GRAFANA_PORT:-3000}}
  INFLUXDB_HOST: http://influxdb:8086
  INFLUXDB_DATABASE: ${INFLUXDB_DATABASE:-benchmarks}

services:
  # Keeps each secret in the volume of the service that needs it: the one from .env, or else a random one.
  secrets:
    image: busybox:1.37
    network_mode: none
    volumes:
      - board-secrets:/secrets/board
      - grafana-secrets:/secrets/grafana
      - influxdb-secrets:/secrets/influxdb
      - influxdb-v3-secrets:/secrets/influxdb-v3
    environment:
      BENCHLOG_BOARD_PASSWORD: ${BENCHLOG_BOARD_PASSWORD:-}
      GRAFANA_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:-}
      INFLUXDB_ADMIN_PASSWORD: ${INFLUXDB_ADMIN_PASSWORD:-}
      INFLUXDB_CI_PASSWORD: ${INFLUXDB_CI_PASSWORD:-}
      INFLUXDB_GRAFANA_PASSWORD: ${INFLUXDB_GRAFANA_PASSWORD:-}
      INFLUXDB3_TOKEN: ${INFLUXDB3_TOKEN:-}
      INFLUXDB_HOST: http://localhost:${INFLUXDB_PORT:-8086}
      INFLUXDB_DATABASE: ${INFLUXDB_DATABASE:-benchmarks}
      GRAFANA_URL: http://localhost:${GRAFANA_PORT:-3000}
      BOARD_URL: http://localhost:${BOARD_PORT:-6226}
      PROFILE: ${COMPOSE_PROFILES:-}
    entrypoint:
      - sh
      - -ec
      - |
        cd /secrets/
        if [ "$${1:-}" = show ]; then
          [ -s board/influxdb-token ] || { echo 'There are no secrets yet; run "docker compose up -d".' >&2; exit 1; }
          token=ci:$$(cat influxdb/ci)
          [ "$$PROFILE" != v3 ] || token=$$(cat influxdb-v3/token)
          printf '%s\n' "# For your programs and CI. Keep the token in a secret of the CI." \
            "INFLUXDB_HOST=$$INFLUXDB_HOST" "INFLUXDB_DATABASE=$$INFLUXDB_DATABASE" "INFLUXDB_TOKEN=$$token" \
            "# Grafana, at $$GRAFANA_URL, as the user admin." "GRAFANA_ADMIN_PASSWORD=$$(cat grafana/password)" \
            "# The board, at $$BOARD_URL, with any user name." "BENCHLOG_BOARD_PASSWORD=$$(cat board/password)" \
            "# InfluxDB 1.12's user admin." "INFLUXDB_ADMIN_PASSWORD=$$(cat influxdb/admin)" \
            "# InfluxDB 3 Core's token, if you run that instead." "INFLUXDB3_TOKEN=$$(cat influxdb-v3/token)"
          exit
        fi

        keep() { # FILE VARIABLE [PREFIX]
          eval "given=\$$$$2"
          case $$given in
            admin | change-me-admin | change-me-board | change-me-ci | change-me-grafana | change-me-reader | apiv3_change-me)
              echo "$$2 in .env is a published password, so a random one takes its place." ;;
            ?*) printf %s "$$given" > "$$1" ;;
          esac
          if [ ! -s "$$1" ]; then
            random=$$(od -v -An -N24 -tx1 /dev/urandom)
            printf %s "$${3:-}$$random" | tr -d ' \n' > "$$1"
          fi
        }
        keep board/password BENCHLOG_BOARD_PASSWORD
        keep grafana/password GRAFANA_ADMIN_PASSWORD
        keep influxdb/admin INFLUXDB_ADMIN_PASSWORD
        keep influxdb/ci INFLUXDB_CI_PASSWORD
        keep influxdb/grafana INFLUXDB_GRAFANA_PASSWORD
        keep influxdb-v3/token INFLUXDB3_TOKEN apiv3_
        chmod 666 influxdb-v3/token # InfluxDB 3 does not run as root, and may have to replace it.
        printf 'grafana:%s' "$$(cat influxdb/grafana)" | tee grafana/influxdb-token > board/influxdb-token
        echo "Grafana will be at $$GRAFANA_URL, and the board at $$BOARD_URL."
        echo "For their passwords, and the INFLUXDB_HOST and INFLUXDB_TOKEN to put into CI, run:"
        echo "    docker compose run --rm secrets show"
      - secrets

  influxdb:
    <<: *influxdb
    profiles: ["", v1] # The empty name is the profile in force when none is chosen.
    image: influxdb:1.12.4
    ports: ["127.0.0.1:${INFLUXDB_PORT:-8086}:8086"]
    depends_on: *after-secrets
    volumes: [influxdb:/var/lib/influxdb, "influxdb-secrets:/secrets/influxdb:ro"]
    # The image's own entry point sets passwords only in an empty volume, so it could not replace a published one.
    entrypoint: [bash, -ec]
    command:
      - |
        ask() {
          printf %s "$$1" | curl -sS --noproxy '*' --data-urlencode q@- http://127.0.0.1:8087/query
        }
        require() {
          answer=$$(ask "$$1")
          [[ $$answer == *'"results"'* && $$answer != *'"error"'* ]] ||
            { echo "InfluxDB could not set up its database and users: $$answer" >&2; exit 1; }
        }
        user() { # NAME PRIVILEGES
          password=$$(sed "s/[\\\\']/\\\\&/g" "/secrets/influxdb/$$1")
          ask "CREATE USER \"$$1\" WITH PASSWORD '$$password'" > /dev/null # An error if the user exists.
          require "SET PASSWORD FOR \"$$1\" = '$$password'"
          require "GRANT $$2 TO \"$$1\""
        }

        digest=$$(sha256sum /secrets/influxdb/{admin,ci,grafana} - <<< "$$DATABASE")
        applied=/var/lib/influxdb/benchlog-users.sha256
        if [[ $$digest != "$$(cat $$applied 2>/dev/null)" ]]; then
          echo "Setting up InfluxDB's database and users."
          # This server asks for no password, so only this container can reach it. It logs no statement.
          INFLUXDB_HTTP_BIND_ADDRESS=127.0.0.1:8087 INFLUXDB_HTTP_AUTH_ENABLED=false \
            INFLUXDB_HTTP_LOG_ENABLED=false INFLUXDB_DATA_QUERY_LOG_ENABLED=false influxd &
          trap 'kill $$!' EXIT
          until ask "SHOW DATABASES" &> /dev/null; do kill -0 $$!; sleep 0.2; done
          require "CREATE DATABASE \"$$DATABASE\""
          user admin "ALL PRIVILEGES"
          user ci "ALL ON \"$$DATABASE\""
          user grafana "READ ON \"$$DATABASE\""
          trap - EXIT
          kill $$!
          wait $$! || true
          echo "$$digest" > $$applied
        fi
        exec influxd
    environment:
      DATABASE: ${INFLUXDB_DATABASE:-benchmarks}
      INFLUXDB_HTTP_AUTH_ENABLED: "true"
      INFLUXDB_HTTP_PPROF_ENABLED: "false"
      INFLUXDB_REPORTING_DISABLED: "true"
      # Samples cost one series and one value of the tag `id` for each run, so the index lives on disk and the
      # default limits (a million series, 100,000 values) are off.
      INFLUXDB_DATA_INDEX_VERSION: tsi1
      INFLUXDB_DATA_MAX_SERIES_PER_DATABASE: "0"
      INFLUXDB_DATA_MAX_VALUES_PER_TAG: "0"
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, "http://127.0.0.1:8086/ping"]

  grafana:
    <<: *grafana
    profiles: ["", v1]
    depends_on:
      <<: *after-secrets
      influxdb: { condition: service_healthy }
    environment:
      <<: *grafana-environment
      TOKEN_FILE: /secrets/grafana/influxdb-token

  board:
    <<: *board
    profiles: ["", v1]
    depends_on:
      <<: *after-secrets
      influxdb: { condition: service_healthy }
    environment:
      <<: *board-environment
      TOKEN_FILE: /secrets/board/influxdb-token

  influxdb-v3:
    <<: *influxdb
    profiles: [v3]
    image: influxdb:3.11.1-core
    ports: ["127.0.0.1:${INFLUXDB_PORT:-8086}:8086"]
    depends_on: *after-secrets
    volumes: [influxdb-v3:/var/lib/influxdb3, influxdb-v3-secrets:/secrets/influxdb-v3]
    environment:
      INFLUXDB3_DISABLE_TELEMETRY_UPLOAD: "true"
    entrypoint: [bash, -ec]
    command:
      - |
        token=$$(cat /secrets/influxdb-v3/token)
        [[ $$token == apiv3_?* ]] || { echo "INFLUXDB3_TOKEN in .env must begin with apiv3_" >&2; exit 1; }
        umask 077
        serve=(influxdb3 serve --node-id benchlog --object-store file --data-dir /var/lib/influxdb3
          --disable-authz health,ping --query-file-limit 20000 --gen1-lookback-duration 1825d)

        # A volume keeps the token of its first start, which may be the published one. Replace that on loopback.
        checked=/var/lib/influxdb3/benchlog-token-checked
        if [[ -d /var/lib/influxdb3/benchlog && ! -e $$checked ]]; then
          "$${serve[@]}" --http-bind 127.0.0.1:8087 &
          trap 'kill $$!' EXIT
          until curl -fs --noproxy '*' -o /dev/null http://127.0.0.1:8087/health; do kill -0 $$!; sleep 0.2; done
          answer=$$(curl -sS --noproxy '*' -X POST -w ' %{http_code}' -H "Authorization: Bearer apiv3_change-me" \
            http://127.0.0.1:8087/api/v3/configure/token/admin/regenerate)
          if [[ $$answer =~ \"token\":\ ?\"(apiv3_[^\"]+)\" ]]; then
            token=$${BASH_REMATCH[1]}
            printf %s "$$token" > /secrets/influxdb-v3/token
            echo "Replaced the published token. Take INFLUXDB3_TOKEN out of .env, and give CI the new one."
          elif [[ $$answer != *" 401" ]]; then
            echo "InfluxDB 3 may still accept the published token, so it stays off: $$answer" >&2
            exit 1
          fi
          trap - EXIT
          kill $$!
          wait $$! || true
        fi
        touch $$checked
        printf '{"token": "%s", "name": "_admin"}' "$$token" > /tmp/admin-token.json
        exec "$${serve[@]}" --http-bind 0.0.0.0:8086 --admin-token-file /tmp/admin-token.json
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, "http://127.0.0.1:8086/health"]

  influxdb-v3-database:
    profiles: [v3]
    image: influxdb:3.11.1-core
    depends_on:
      influxdb-v3: { condition: service_healthy }
    volumes: ["influxdb-v3-secrets:/secrets/influxdb-v3:ro"]
    environment:
      INFLUXDB3_HOST_URL: http://influxdb:8086
      DATABASE: ${INFLUXDB_DATABASE:-benchmarks}
    entrypoint: [bash, -ec]
    command:
      - |
        INFLUXDB3_AUTH_TOKEN=$$(cat /secrets/influxdb-v3/token)
        export INFLUXDB3_AUTH_TOKEN
        influxdb3 show databases --format csv | grep -qxF "$$DATABASE" || influxdb3 create database "$$DATABASE"

  grafana-v3:
    <<: *grafana
    profiles: [v3]
    depends_on:
      <<: *after-secrets
      influxdb-v3-database: { condition: service_completed_successfully }
    environment:
      <<: *grafana-environment
      TOKEN_FILE: /secrets/influxdb-v3/token

  board-v3:
    <<: *board
    profiles: [v3]
    depends_on:
      <<: *after-secrets
      influxdb-v3-database: { condition: service_completed_successfully }
    environment:
      <<: *board-environment
      TOKEN_FILE: /secrets/influxdb-v3/token

volumes:
  board:
  board-secrets:
  grafana:
  grafana-secrets:
  influxdb:
  influxdb-secrets:
  influxdb-v3:
  influxdb-v3-secrets:
