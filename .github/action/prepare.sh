#!/usr/bin/env bash
# Finds a Python for benchlog, says whether artifacts work here, and names the caches of this ref and of its base.
source "$(dirname "$0")/common.sh"

python=""
for candidate in python3 python3.14 python3.13 python3.12 python3.11; do
    if [ -z "$python" ] && "$candidate" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2> /dev/null; then
        python="$(command -v "$candidate")"
    fi
done
case "${GITHUB_SERVER_URL:-https://github.com}" in
    https://github.com | https://*.ghe.com) artifacts=true ;;
    *) artifacts=false ;;
esac
[ "${GITHUB_EVENT_NAME:-}" != merge_group ] || DEFAULT_BRANCH="$(history_ref)"

# Jobs that each check their own runs must share neither a history nor a comment.
key="$KEY"
others=("$RUNNER_TEMP"/benchlog-runs/*.gz)
if [ "${COMMAND:-check}" = check ] && [ ${#others[@]} = 0 ] && [ -x "$benchlog" ]; then
    benchmarks="$("$benchlog" export --commit "$(checked_out)" 2> /dev/null | grep -o '"benchmark": *"[^"]*"' | sort -u || true)"
    # Where the runner does not tell the matrix, the job's benchmarks stand for it.
    [ -z "$benchmarks" ] || key="$KEY ${GITHUB_JOB:-} $(digest "${MATRIX:-$benchmarks}")"
fi
echo "$key" > "$RUNNER_TEMP/benchlog-job-key"

base="${BASE:-${GITHUB_BASE_REF:-${DEFAULT_BRANCH:-main}}}"
{
    echo "python=$python"
    echo "artifacts=$artifacts"
    # A job that has no history of its own yet goes on from its workflow's, unless that holds a whole matrix.
    in_matrix || echo "workflow=benchlog-$(digest "$KEY")-$(digest "${base#origin/}")-"
    echo "base=benchlog-$(digest "$key")-$(digest "${base#origin/}")-"
    echo "own=benchlog-$(digest "$key")-$(digest "${GITHUB_BASE_REF:-$(history_ref)}")-"
} >> "$GITHUB_OUTPUT"
