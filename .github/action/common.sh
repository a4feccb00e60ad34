# What the action's scripts share.
set -euo pipefail
shopt -s nullglob
# It stays off PATH, so that the benchmarks still find the job's own Python.
benchlog="$RUNNER_TEMP/benchlog/bin/benchlog"
history="$RUNNER_TEMP/benchlog-history"
cached="${GITHUB_WORKSPACE:-.}/.benchlog-history"
export BENCHLOG_FETCH="${BENCHLOG_FETCH:-1}"

# Give every git command from here on a setting. Unlike an argument, a variable shows in no list of processes.
configure_git() {
    local count="${GIT_CONFIG_COUNT:-0}"
    export "GIT_CONFIG_KEY_$count=$1" "GIT_CONFIG_VALUE_$count=$2" GIT_CONFIG_COUNT=$((count + 1))
}
# In a container job the workspace belongs to another user.
configure_git safe.directory "$(pwd -P)"

# Move what the cache has restored out of the workspace, where it would be an untracked folder.
if [ -d "$cached" ]; then
    mkdir -p "$history"
    for file in "$cached"/*.gz; do mv "$file" "$history"; done
    rm -r "$cached"
fi

# A name of fixed length, for any text. A cache's key may hold no comma, and is matched by its beginning.
digest() {
    printf %s "$1" | cksum | { read -r sum _ && printf %010d "$sum"; }
}

# The branch whose history this job adds to. An entry of a merge queue is about to become its base's tip.
history_ref() {
    local queued="${GITHUB_REF_NAME#gh-readonly-queue/}"
    if [ "${GITHUB_EVENT_NAME:-}" = merge_group ]; then echo "${queued%/*}"; else echo "$GITHUB_REF_NAME"; fi
}

# On a comment, GITHUB_SHA is the default branch's tip, whatever the job has checked out.
checked_out() {
    git rev-parse --verify --quiet HEAD 2> /dev/null || echo "$GITHUB_SHA"
}

in_matrix() {
    [ "${MATRIX:-null}" != null ]
}

# What tells this job's history and comment from those of other jobs. prepare.sh works it out.
job_key() {
    cat "$RUNNER_TEMP/benchlog-job-key" 2> /dev/null || echo "$KEY"
}
