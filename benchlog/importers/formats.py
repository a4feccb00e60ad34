"""Finds a file's format by its content, and makes whole runs of what that format's reader finds."""

import re
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.importers import (
    action_benchmark,
    asv,
    bencher,
    csv_layout,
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
from benchlog.importers.identity import with_derived_id
from benchlog.importers.reader import UNDATED
from benchlog.importers.source import Source
from benchlog.model.runs import NewRun

OWN = "jsonl"
_JSON: dict[str, tuple[Callable[[Any], bool], Callable[[Any, Source], Iterator[NewRun]]]] = {
    "pytest-benchmark": (pytest_benchmark.recognizes, pytest_benchmark.read),
    "google-benchmark": (google_benchmark.recognizes, google_benchmark.read),
    "pyperf": (pyperf.recognizes, pyperf.read),
    "hyperfine": (hyperfine.recognizes, hyperfine.read),
    "asv": (asv.recognizes, asv.read),
    "data.js": (action_benchmark.recognizes_history, action_benchmark.read_history),
    "custom-json": (action_benchmark.recognizes_custom, action_benchmark.read_custom),
    "bencher": (bencher.recognizes, bencher.read),
}
_TEXT: dict[str, Callable[[Source], Iterator[NewRun]]] = {"go": go.read, "cargo": rust.read, "log": logs.read}
_STREAMS = {OWN: jsonl.read, "csv": csv_rows.read, **_TEXT}
NAMES = (*_JSON, *_STREAMS)
_NAME_THEMSELVES = ("csv", "log")
_MISSHAPEN = (LookupError, TypeError, AttributeError, OverflowError)


def read(source: Source) -> Iterator[NewRun]:
    """Sets `source.format`, and adds a note to `source` of whatever it had to assume."""
    try:
        yield from _completed(_found(source), source)
    except ValueError as error:
        raise source.error(str(error)) from None
    except _MISSHAPEN as error:
        fault = f'it lacks "{error.args[0]}"' if isinstance(error, KeyError) else "a value is of the wrong kind"
        raise source.error(
            f"it is not in the format {source.format}, since {fault}; import it as the tool wrote it"
        ) from None


def _found(source: Source) -> Iterator[NewRun]:
    chosen = source.given.format or "log" * bool(source.given.patterns)
    start = source.start()
    if start[:1000].count("\0") > 2:
        raise source.error("it is not text; import what the tool wrote, or save a spreadsheet as CSV")
    if not start:
        source.note("it is empty")
    if not chosen and (not start or _is_own(source, start)):
        chosen = OWN
    elif not chosen and not re.match(r'[{\[]\s*["{]', start) and csv_layout.find_header(source):
        chosen = "csv"
    if chosen in (OWN, "csv"):
        source.format = chosen
        return _STREAMS[chosen](source)
    fault = None
    try:
        if chosen not in _TEXT and (documents := _documents(source, chosen)) is not None:
            return documents
    except BenchlogError as error:
        fault = error  # It may yet be a log, with a line that only looks like JSON.
    for source.format in _TEXT if not chosen else _TEXT.keys() & {chosen}:
        if first := next(runs := _TEXT[source.format](source), None):
            return chain([first], runs)
    source.format = ""
    if source.given.patterns:
        raise source.error(
            f"no line matches the pattern of {', '.join(source.given.patterns)}; check it against the log"
        )
    what = f"results in the format {chosen}" if chosen else "results in a format that benchlog knows"
    raise fault or source.error(
        f'it holds no {what}; name its --format or, for a log, give a --pattern such as "step_wall=step in {{}} ms"'
    )


def _is_own(source: Source, start: str) -> bool:
    def has_own_keys(line: Any) -> bool:
        return any(
            key.strip().lower() in ("benchmark", "metric") and not isinstance(each, dict) for key, each in line.items()
        )

    try:
        first = next(source.json_documents())[1] if start[0] in "{[" else None
    except BenchlogError:
        return bool(re.match(r'\{[^{\[]*"(benchmark|metric)"', start))
    return first == [] or _holds(has_own_keys, first[0] if isinstance(first, list) else first)


def _documents(source: Source, chosen: str) -> Iterator[NewRun] | None:
    found, is_beside = [], False
    for document in source.embedded_json():
        name = chosen or next((name for name, (recognizes, _) in _JSON.items() if _holds(recognizes, document)), None)
        is_beside |= asv.is_side_file(document, source)
        if name and not is_beside:
            source.format = name
            found.append(_JSON[name][1](document, source))
    return chain(*found) if found or is_beside else None


def _holds(test: Callable[[Any], bool], document: Any) -> bool:
    try:
        return test(document)
    except _MISSHAPEN:
        return False


def _completed(runs: Iterator[NewRun], source: Source) -> Iterator[NewRun]:
    given, is_own, lacks = source.given, source.format == OWN, Counter[str]()
    overrides = dict(given.fields)
    commit_time = overrides.pop("commit_time", None)
    for number, found in enumerate(runs):
        changes: dict[str, Any] = dict(overrides)
        if given.name and source.format not in _NAME_THEMSELVES:
            changes["benchmark"] = f"{given.name}/{found.benchmark}"
        if given.better:
            changes["metrics"] = tuple(replace(each, better=given.better) for each in found.metrics)
        time = changes.get("time", commit_time if found.time == UNDATED and commit_time else found.time)
        is_other_commit = "commit" in overrides and overrides["commit"] != found.commit
        is_timed_anew = (
            found.commit_time == UNDATED or is_other_commit or ("time" in overrides and found.commit_time == found.time)
        )
        changes |= {"time": time, "commit_time": commit_time or (time if is_timed_anew else found.commit_time)}
        run = replace(found, **changes)
        lacks.update(["commit"] * (not run.commit) + ["time"] * (time == UNDATED) + ["ref"] * (not run.ref))
        if run.id and (given.fields or given.name) and run != found:
            # It is another run now, and its other lines get the same new id.
            said = [run.id, given.name, sorted(given.fields.items())]
            run = replace(run, id=str(uuid.uuid5(uuid.NAMESPACE_OID, repr(said))))
        elif not run.id:
            # Rows with no time may be alike, and are runs of their own all the same.
            is_ordered = source.format == "csv" and found.time == UNDATED
            id = with_derived_id(
                replace(run, attempt=f"row {number}") if is_ordered else run, is_dated=time != UNDATED
            ).id
            run = replace(run, id=id, ref=run.ref or given.usual_ref)
        if time == UNDATED:
            written = round(source.modified + number / 1e6 * (source.format == "csv"), 6)
            run = replace(run, time=written, commit_time=written)
        yield run
    assumed = {
        "commit": "have no commit",
        "time": "are dated when the file was written",
        "ref": given.usual_ref and f"are on {given.usual_ref}",
    }
    if not is_own and (absent := [what for what, words in assumed.items() if lacks[what] and words]):
        so, cures = " and ".join(map(assumed.__getitem__, absent)), ", ".join(f"--{what}" for what in absent)
        source.note(f"it gives no {' or '.join(absent)}, so the runs {so}; see {cures}")
