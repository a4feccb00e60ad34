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
base="${BASE:-${GITHUB_BASE_REF:-${DEFAULT_BRANCH:-main}}}"
{
    echo "python=$python"
    echo "history=$history"
    echo "artifacts=$artifacts"
    echo "base=benchlog-$(digest "$KEY")-$(digest "${base#origin/}")-"
    echo "own=benchlog-$(digest "$KEY")-$(digest "${GITHUB_BASE_REF:-$(history_ref)}")-"
} >> "$GITHUB_OUTPUT"
