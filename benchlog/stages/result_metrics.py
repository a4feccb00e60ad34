"""Adds what a command wrote into its result file to its run."""

from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.stages.command_recording import Recording
from benchlog.stages.suite_variants import Variant

Signature = tuple[int, int, int] | None


def signature(path: Path) -> Signature:
    """Return what tells a file that this run wrote from one that an earlier run left."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


def take(recording: Recording, variant: Variant, path: Path, earlier: Signature) -> str:
    """Take in the results, and return what is wrong with them, if anything.

    One that was promised and is absent is a failure.
    """
    if signature(path) not in (None, earlier):
        from benchlog.importers import result_file  # It loads every importer, a tenth of a check's start-up.

        try:
            for sample in result_file.samples(path):
                recording.add(sample)
        except BenchlogError as error:
            return str(error).removesuffix(".")
    elif variant.about.result:
        return f"it did not write {variant.about.result}; check the command, or take out result"
    if unmatched := [metric for metric in variant.about.patterns if metric not in recording.metrics]:
        return f"no line of its output matches the pattern of {', '.join(unmatched)}"
    return ""
