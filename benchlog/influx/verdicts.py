"""Writes a check's verdicts to InfluxDB, for Grafana. Nothing reads them back. See docs/influxdb.md."""

import hashlib
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from benchlog.influx import layout, line_names
from benchlog.influx.client import Server
from benchlog.model import notes, secrets
from benchlog.model.text import amount, short
from benchlog.model.verdicts import Check, Result

FORMAT = 1
_LINES_IN_REQUEST = 1000
_LONGEST_TEXT = 1000


@dataclass(frozen=True)
class Origin:
    """What the verdicts need to say of the commit, beyond what a check does."""

    ref: str
    commit_time: float
    repository: str


def write(server: Server, check: Check, origin: Origin) -> None:
    rest = lines(check, origin, time.time_ns())
    while chunk := list(islice(rest, _LINES_IN_REQUEST)):
        server.write(chunk)


def lines(check: Check, origin: Origin, now_ns: int) -> Iterator[str]:
    """Yield a line for each result, but for those that are `waiting`: another job gives the verdict on them."""
    commit_ns = int(origin.commit_time) * 10**9
    shared = {
        "format": FORMAT,
        "commit": check.commit,
        "commit_time": float(origin.commit_time),
        "base": short(check.base.commit or "") or check.base.ref,
        "repository": origin.repository,
        "dirty": check.dirty,
        # InfluxQL can neither sort by two fields nor compare a pair of them, so each pair is made into one field.
        "rank": commit_ns + (now_ns - commit_ns) // 10**6,
        "ref_commit": hashlib.sha256(f"{origin.ref} {check.commit}".encode()).hexdigest()[:12],
    }
    for result in check.results:
        if result.waiting:
            continue
        tags = secrets.of_process().value(result.key._asdict() | {"ref": origin.ref})
        fields = secrets.of_process().value(shared | _fields(result))
        # A missing series is a nanosecond later, so that a benchmark's last row says whether any of it is missing.
        yield layout.line(line_names.VERDICTS, tags, fields, now_ns + (result.verdict == "missing"))


def _fields(result: Result) -> dict[str, object]:
    is_regressed = result.verdict == "regressed"
    fields: dict[str, object] = {
        "verdict": result.verdict,
        "label": result.label,
        "evidence": result.evidence,
        "history": result.history,
        "unit": result.unit,
        "better": result.better,
        "why": result.why.summary[:_LONGEST_TEXT] if result.why else "",
        "notes": _notes(result)[:_LONGEST_TEXT],
        "regressed": int(is_regressed),
        "proven": int(is_regressed and result.evidence != "history" and not result.unproven),
        "missing": int(result.verdict == "missing"),
        "not_judged": int(not result.fails and (result.unproven or result.changed or result.verdict == "new")),
    }
    figures = {name: getattr(result, name) for name in ("value", "baseline", "change", "detectable")}
    finite = {name: float(figure) for name, figure in figures.items() if figure is not None and math.isfinite(figure)}
    # One column of Grafana's has one unit, and the rows of a table of verdicts have many.
    texts = {f"{name}_text": amount(finite[name], result.unit) for name in ("value", "baseline") if name in finite}
    return fields | finite | texts


def _notes(result: Result) -> str:
    """Join the notes, but for those that can quote a failed command's output, which may hold source or a secret."""
    quoting = notes.in_words(reason for reason in result.reasons if reason.kind in ("cannot run", "not confirmed"))
    instead = "it could not be measured side by side; the check's own output says why"
    return "; ".join(instead if note in quoting else note for note in result.notes)
