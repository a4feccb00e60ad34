"""Results go to standard output, and everything else to standard error."""

import json
import sys

from benchlog.report.table import plain


def say(message: str) -> None:
    print(f"benchlog: {plain(message)}", file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False))
