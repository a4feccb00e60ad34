"""`run --against`: runs the working tree and another commit in turns, and judges them pair by pair."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from random import Random

from benchlog.errors import BenchlogError
from benchlog.judging import lineage, pairing
from benchlog.judging.pairing import COMPARISON_P_VALUE, Round
from benchlog.judging.sources import Sources
from benchlog.model.metrics import MOST_PAIRS
from benchlog.model.verdicts import COUNT_CAVEAT, Base, Check, Result, Verdict
from benchlog.store.history import HistoryRange
from benchlog.suite.ledger import Ledger, new_id
from benchlog.suite.paired import pair, profiles
from benchlog.suite.plan import Variant
from benchlog.suite.process.execution import Interruption
from benchlog.suite.sides.checkout import Checkout, checked_out
from benchlog.suite.sides.side import CannotRunError, LeakError, Rig, Side
from benchlog.suite.sides.tasks import Task
from benchlog.workspace import Workspace

ROUNDS = 80
FEWEST_ROUNDS, MOST_ROUNDS = 10, MOST_PAIRS


def compare(
    workspace: Workspace,
    variants: Sequence[Variant],
    ref: str,
    rounds: int,
    seed: int,
    interruption: Interruption,
    progress: Callable[[str], None],
) -> Check:
    if not (commit := lineage.git_commit(workspace.git, ref)):
        raise BenchlogError(f'git does not know "{ref}" here; check --against, and fetch it if the clone is shallow.')
    ledger, checkout, random = Ledger(workspace.folder), workspace.checkout(), Random(seed)
    rig, base_ref = (
        Rig(workspace, workspace, ledger.folder_of(new_id()), interruption),
        lineage.stored_name(workspace.git, ref),
    )
    # It looks after 10, 20, 40... rounds, and stops once a variant is settled. The last look has half of the risk.
    early = [count for count in (FEWEST_ROUNDS << doublings for doublings in range(6)) if count < rounds]
    looks = {count: 0.5 / len(early) for count in early} | {rounds: 0.5 if early else 1}
    if any(variant.is_counted for variant in variants):
        looks = {1: 1}
    results: list[Result] = []

    def judge(made: list[Round], share: float) -> list[Result]:
        with workspace.reading() as store:
            sources, p_value = workspace.sources(store), COMPARISON_P_VALUE / len(variants) * share
            return pairing.judge_rounds(sources, made, _history(sources, ref, commit), p_value)

    with checked_out(workspace, commit, builds=any(variant.about.setup for variant in variants)) as other:
        for number, variant in enumerate(variants, 1):
            base = Side(rig, other, Task(variant), "base", base_ref)
            head = Side(rig, Checkout(workspace.root, checkout["commit"]), Task(variant), "head")
            if problem := _prepare(variant, base, head):
                results.append(problem)
                base.return_scripts()
                continue
            made: list[Round] = []
            try:
                for count, share in looks.items():
                    progress(f"[{number}/{len(variants)}] {variant.name}: rounds {len(made) + 1} to {count} ...")
                    made += [pair.one_round(base, head, random) for _ in range(count - len(made))]
                    judged = judge(made, share)
                    if any(result.fails for result in judged) or not any(map(_needs_more, judged)):
                        break
                if regressed := [
                    result.key for result in sorted(judged, key=Result.rank) if result.verdict == "regressed"
                ]:
                    progress(f"[{number}/{len(variants)}] {variant.name}: profiling both sides ...")
                    profiles.profile_round(workspace, base, head, regressed, made[-1])
                    judged = judge(made, share)
            except CannotRunError as error:
                judged = [_unmeasured(variant, "missing", str(error))]
            results += _noting(judged, pair.borrowed_note(base))
            base.return_scripts()
    ledger.keep_last(workspace.config.suite.keep)
    is_counted = any(result.evidence == "count" for result in results)
    note = COUNT_CAVEAT if is_counted else f"Both ran on this machine in turns, in an order drawn from --seed {seed}."
    return Check(sorted(results, key=Result.rank), checkout["commit"], Base(ref, commit), [note], checkout["dirty"])


def _history(sources: Sources, name: str, commit: str) -> HistoryRange | None:
    """The base's, for the rules that look at it. A tag or a name such as HEAD~1 stands for a place on the main ref."""
    ref = lineage.branch_name(sources.git, name) or lineage.main_ref(sources)
    return lineage.up_to(sources, ref, commit)


def _prepare(variant: Variant, base: Side, head: Side) -> Result | None:
    """A benchmark that only the base cannot run is new. One that the working tree cannot run is missing."""
    try:
        head.prepare()
    except CannotRunError as error:
        return _unmeasured(variant, "missing", str(error))
    try:
        pair.prepare_base(base)
    except LeakError as error:
        raise BenchlogError(f"nothing is proven of {variant.name}, since {error}.") from None
    except CannotRunError as error:
        return _unmeasured(variant, "new", f"the base cannot run it: {error}")
    return None


def _needs_more(result: Result) -> bool:
    return result.suspect or result.more_runs > 0


def _unmeasured(variant: Variant, verdict: Verdict, note: str) -> Result:
    return Result(variant.name, "", "", "", verdict, notes=(note,))


def _noting(results: Iterable[Result], note: str) -> list[Result]:
    return [replace(result, notes=(*result.notes, note)) if note else result for result in results]
