"""Runs two versions in turns, so that whatever the machine is doing falls on both alike."""

from random import Random

from benchlog.judging.pairing import Round
from benchlog.model.runs import Run
from benchlog.suite.sides.side import CannotRunError, LeakError, Side


def one_round(before: Side, after: Side, random: Random) -> Round:
    """Which goes first is drawn by lot, which is what makes the test of the pairs exact."""
    if random.random() < 0.5:
        return Round(before.measure(), after.measure())
    later = after.measure()
    return Round(before.measure(), later)


def prepare_base(base: Side) -> list[Run]:
    """A benchmark that the base lacks, or cannot run, is tried again with the working tree's script."""
    is_borrowed = base.borrow_scripts(only_absent=True)
    try:
        return base.prepare()
    except CannotRunError as error:
        if is_borrowed or isinstance(error, LeakError) or not base.borrow_scripts(only_absent=False):
            raise
    return base.prepare()


def borrowed_note(base: Side) -> str:
    if not base.borrowed:
        return ""
    more = f" and {len(base.borrowed) - 1} more" if base.borrowed[1:] else ""
    return f"the base ran this commit's {base.borrowed[0]}{more} against its own library"
