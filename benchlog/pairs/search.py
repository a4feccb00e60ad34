"""Finds the first slow one in a row of sides: of commits in a bisection, or of a lock file's updates."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchlog.judging import bisection_steps
from benchlog.judging.bisection_steps import Slowdown
from benchlog.judging.paired_series import PairedTest
from benchlog.model.text import short
from benchlog.pairs.bisect_session import Session
from benchlog.sides.side_errors import CannotRunError

ATTEMPTS = 3


@dataclass(frozen=True)
class Found:
    """The answer of a search: the sides after `before`, up to the last candidate, are slower by the test."""

    before: str
    candidates: list[str]
    test: PairedTest


def first_slow(
    session: Session,
    good: str,
    row: Sequence[str],
    slowdown: Slowdown,
    attempts: int = ATTEMPTS,
) -> Found | None:
    """Measure where it tells most, until one is likely and is proven slower than the one before it.

    Return None after so many failed proofs. Raises CannotRunError if an end does not run.
    """
    belief, is_followed = bisection_steps.Range(good, row, slowdown, session.is_counted), slowdown.key.__eq__
    shown = len(row)
    while attempts:
        belief.update(session.rounds, session.unmeasurable)
        if len(left := belief.plausible()) != shown:
            shown = len(left)
            among = f"one of {shown:,}, from {short(left[0])} to " if left[1:] else ""
            session.say(f"so far, the first slow commit is probably {among}{short(left[-1])}")
        try:
            if likely := belief.likely_answer():
                before, after = likely[0], likely[1][-1]
            else:
                before, after = good, belief.next_commit()
                if len(session.rounds.get((good, after), ())) < belief.most_pairs_of_step:
                    session.show_step(f"{short(after)}, with {shown:,} commits left")
                    session.add_pair(good, after, is_followed)
                    continue
            (test,) = session.compare(before, after, is_followed)
        except CannotRunError as error:
            if error.commit in (good, row[-1]):
                raise
            session.say(f"skipping it: {error}")
            continue
        if test.is_regression and likely:
            return Found(*likely, test)
        if test.is_regression:  # It is neither as fast as the good end nor as slow as the bad one.
            return first_slow(session, good, row[: row.index(after) + 1], Slowdown.of(test), attempts)
        session.say(f"{short(after)} is not provably slower than {short(before)}")
        belief.rule_out(before, after)
        attempts -= 1
    return None
