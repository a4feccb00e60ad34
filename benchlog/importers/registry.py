"""Every format that `benchlog import` reads. To add one, define a `Format` in a new file and list it here."""

from benchlog.importers import (
    action_benchmark,
    asv,
    bencher,
    csv_rows,
    go,
    google_benchmark,
    hyperfine,
    jsonl,
    logs,
    pyperf,
    pytest_benchmark,
    rust,
)

# If two formats of the same kind both fit a file, the earlier one wins. So the loosest tests come last.
FORMATS = [
    pytest_benchmark.FORMAT,
    google_benchmark.FORMAT,
    pyperf.FORMAT,
    hyperfine.FORMAT,
    asv.FORMAT,
    action_benchmark.HISTORY_FORMAT,
    action_benchmark.CUSTOM_FORMAT,
    bencher.FORMAT,
    go.JSON_FORMAT,
    jsonl.FORMAT,
    csv_rows.FORMAT,
    go.FORMAT,
    rust.FORMAT,
    logs.FORMAT,
]
