#!/usr/bin/env bash
# Keeps the history on a git branch: "read" before a check, and "write" after it. Each check adds one file.
source "$(dirname "$0")/common.sh"

folder="$(digest "$(job_key)")"
folders=("$folder/")
in_matrix || folders+=("$(digest "$KEY")/")
# A repository of its own, so that the job's clone gets none of these objects.
store="$RUNNER_TEMP/benchlog-history.git"
in_store() {
    git --git-dir="$store" "$@"
}
[ -d "$store" ] || git init --quiet --bare "$store"
remote="$(git remote get-url origin)"
# It borrows the clone's credentials. From version 6 on, actions/checkout includes them for that clone alone.
while IFS= read -r -d '' setting; do
    configure_git "${setting%%$'\n'*}" "${setting#*$'\n'}"
done < <(git config --local --includes --null --get-regexp '^(http\.|credential\.|url\.|core\.sshcommand)')
fetch() {
    in_store fetch --quiet --no-tags --depth=1 "$remote" "+refs/heads/$HISTORY_BRANCH:refs/heads/history" 2> /dev/null
}

if [ "$1" = read ]; then
    mkdir -p "$history"
    if fetch; then
        # The newest thousand. Gzip files may be joined end to end.
        in_store ls-tree --name-only history "${folders[@]}" | sort -t / -k 2 | tail -n 1000 |
            while read -r file; do in_store cat-file blob "history:$file"; done > "$RUNNER_TEMP/benchlog-branch"
        [ ! -s "$RUNNER_TEMP/benchlog-branch" ] || mv "$RUNNER_TEMP/benchlog-branch" "$history/branch.jsonl.gz"
    fi
    exit 0
fi

export GIT_AUTHOR_NAME=benchlog GIT_AUTHOR_EMAIL=benchlog@example.invalid
export GIT_COMMITTER_NAME=benchlog GIT_COMMITTER_EMAIL=benchlog@example.invalid
blob="$(in_store hash-object -w "$RUNNER_TEMP/benchlog-commit.jsonl.gz")"
file="$folder/$(date -u +%Y%m%dT%H%M%S)-${blob:0:12}.jsonl.gz"
for _ in 1 2 3 4 5; do # Another job may push first.
    parent=()
    if fetch; then
        in_store read-tree history
        parent=(-p history)
    fi
    in_store update-index --add --cacheinfo "100644,$blob,$file"
    commit="$(in_store commit-tree ${parent[@]+"${parent[@]}"} -m "Add the runs of $GITHUB_SHA" "$(in_store write-tree)")"
    in_store push --quiet "$remote" "$commit:refs/heads/$HISTORY_BRANCH" && exit 0
done
echo "::warning::The runs could not be added to the branch $HISTORY_BRANCH. Give the job contents: write."
