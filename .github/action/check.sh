#!/usr/bin/env bash
# The action's "check": judges the runs of every job, and leaves the history for the cache or the branch.
source "$(dirname "$0")/common.sh"

key="$(job_key)"
files=("$RUNNER_TEMP"/benchlog-runs/*.gz "$history"/*.gz)
[ ${#files[@]} = 0 ] || "$benchlog" import "${files[@]}" > /dev/null

# The jobs that ran the benchmarks know their commit. This one may have checked out another.
commits=("$RUNNER_TEMP"/benchlog-runs/*.commit)
commit="$(if [ ${#commits[@]} = 0 ]; then checked_out; else cat "${commits[0]}"; fi)"
# confirm.sh has measured already, on the runner of each benchmark.
options=(--no-confirm --base "$BASE" --commit "$commit")
[ "${STRICT:-}" != false ] || options+=(--no-strict)
[ "${PARTIAL:-}" != true ] || options+=(--partial)
is_own_commit=true
if [ -n "${GITHUB_BASE_REF:-}" ] || [ "$commit" != "$GITHUB_SHA" ]; then
    is_own_commit=false
    options+=(--comment --comment-key "$key" --require-baseline)
fi

# This also delivers the runs of earlier jobs that met an outage, which the history has kept.
if [ -z "${INFLUXDB_HOST:-}" ] || [ -z "${INFLUXDB_TOKEN:-}" ]; then
    options+=(--no-pull)
elif ! "$benchlog" push > /dev/null && ! "$benchlog" pull --since 1h > /dev/null; then
    echo "::warning::InfluxDB cannot be read, so the baseline is the history that this action has kept."
    options+=(--no-pull)
elif in_matrix && [ "$key" != "$KEY" ]; then
    options+=(--no-pull) # InfluxDB has the other jobs' series too, and this job would miss them.
fi
status=0
"$benchlog" check "${options[@]}" || status=$?

# Without a history, only the matrix's size shows that a job has uploaded nothing.
uploads=("$RUNNER_TEMP"/benchlog-runs/*.job)
if [ ${#uploads[@]} != 0 ] && [ "${PARTIAL:-}" != true ]; then
    while read -r count job total; do
        [ "$count" -lt "$total" ] || continue
        problem="Only $count of the $total jobs of $job uploaded their runs. Run the others again, or set partial: true."
        echo "::error::$problem"
        printf '\n**%s**\n' "$problem" >> "${GITHUB_STEP_SUMMARY:-/dev/null}"
        status=1
    done < <(sort -u "${uploads[@]}" | cut -d ' ' -f 1,2 | uniq -c)
fi

if [ "$is_own_commit" = true ]; then
    mkdir -p "$history"
    if [ "${GITHUB_EVENT_NAME:-}" = merge_group ] && [ -z "${HISTORY_BRANCH:-}${INFLUXDB_HOST:-}" ]; then
        echo "::notice::GitHub hides a merge queue's cache from later jobs. Run on push too, or set history-branch."
    fi
    "$benchlog" export --ref "$GITHUB_REF_NAME" --since 180d | gzip > "$history/$(digest "$GITHUB_REF_NAME").jsonl.gz"
    "$benchlog" export --commit "$commit" | gzip > "$RUNNER_TEMP/benchlog-commit.jsonl.gz"
    if [ -z "${HISTORY_BRANCH:-}" ]; then
        cp -R "$history" "$cached"
        echo '*' > "$cached/.gitignore"
    fi
    echo "save=true" >> "$GITHUB_OUTPUT"
fi
exit "$status"
