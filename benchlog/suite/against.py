"""Runs two versions in turns on this machine, and judges them pair by pair."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

from benchlog.analysis import paired, why
from benchlog.analysis.verdict import Judgement, effective_min_change
from benchlog.config.settings import Config
from benchlog.errors import BenchlogError
from benchlog.judging import lineage
from benchlog.judging import rules as results
from benchlog.judging.rules import Check, Result
from benchlog.model.runs import Run
from benchlog.model.series import SeriesKey, points_of
from benchlog.model.suites import Outcome
from benchlog.model.text import counted
from benchlog.record.identity import identify
from benchlog.store import reading
from benchlog.suite.bench import Bench
from benchlog.suite.ledger import Ledger, new_id
from benchlog.suite.plan import Variant
from benchlog.suite.process import Interruption
from benchlog.workspace import Workspace

ROUNDS = 80
FEWEST_ROUNDS, MOST_ROUNDS = 10, 320
_PULL_REQUEST = ("GITHUB_EVENT_PATH", "GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME")


@dataclass
class _Trial:
    """One variant on both sides: the base, then this checkout."""

    variant: Variant
    outcomes: list[Outcome]
    rounds: list[list[list[Run]]] = field(default_factory=list)
    """For each round and side, its runs."""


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
    # It looks after 10, 20, 40... rounds, and stops once a variant is settled. The last look has half of the risk.
    looks = [each for each in (FEWEST_ROUNDS << n for n in range(6)) if each < rounds] + [rounds]
    shares = {each: 0.5 / (len(looks) - 1) for each in looks[:-1]} | {rounds: 0.5 if looks[:-1] else 1}
    kept, random, found = Ledger(workspace.folder).folder_of(new_id()), Random(seed), []
    with _worktree(workspace, commit) as root:
        sides = [
            Bench(
                workspace,
                root,
                kept / "base",
                interruption,
                _import_path(root) | _identity(workspace, ref, commit),
                kept.name,
            ),
            Bench(workspace, workspace.root, kept / "head", interruption, _import_path(workspace.root), kept.name),
        ]
        for number, variant in enumerate(variants, 1):
            trial = _Trial(variant, [Outcome(variant.name), Outcome(variant.name)])
            is_good = all(
                side.prepare(variant, own) for side, own in reversed(list(zip(sides, trial.outcomes, strict=True)))
            )
            is_good = is_good and _round(sides, trial, [1, 0])
            trial.rounds.clear()  # The first fills each side's caches.
            judged: list[Result] = []
            for look in looks if is_good else ():
                progress(f"[{number}/{len(variants)}] {variant.name}: rounds {len(trial.rounds) + 1} to {look} ...")
                while is_good and len(trial.rounds) < look:
                    is_good = _round(sides, trial, random.sample([0, 1], 2))
                judged = _judge(trial, workspace.config, paired.RISK / len(variants) * shares[look])
                if (
                    not is_good
                    or any(each.fails for each in judged)
                    or not any(each.judgement.more_runs for each in judged)
                ):
                    break
            if interruption:
                raise KeyboardInterrupt
            found += [_concluded(each, trial) for each in judged] if is_good else [_failure(trial, kept)]
    Ledger(workspace.folder).keep_last(workspace.config.suite.keep)
    checkout = identify(str(workspace.root))
    note = f"both ran on this machine in turns, in an order drawn from --seed {seed}"
    return Check(
        checkout["commit"], ref, commit, checkout["dirty"], sorted(found, key=Result.rank), [note], is_paired=True
    )


def _round(sides: list[Bench], trial: _Trial, order: list[int]) -> bool:
    known = [len(outcome.runs) for outcome in trial.outcomes]
    if not all(sides[side].measure(trial.variant, trial.outcomes[side]) for side in order):
        return False
    with sides[0].workspace.reading() as store:
        made = [
            list(reading.with_ids(store, each.runs[count:])) for each, count in zip(trial.outcomes, known, strict=True)
        ]
    trial.rounds.append(made)
    return True


def _judge(trial: _Trial, config: Config, risk: float) -> list[Result]:
    rounds = [[points_of(runs) for runs in sides] for sides in trial.rounds]
    keys = list(dict.fromkeys(key for sides in rounds for side in sides for key in side))
    found = []
    for key in keys:
        rule, news = config.rule(*key), [new[key][0] for _, new in rounds if key in new]
        pairs = [(old[key][0].value, new[key][0].value) for old, new in rounds if key in old and key in new]
        if not news:
            found.append(
                results.missing(key, [old[key][0] for old, _ in rounds if key in old], rule, "only the base reports it")
            )
            continue
        about = news[-1]
        judgement = Judgement("new", about.value)
        if pairs:
            least = effective_min_change(key.metric, about.unit, pairs[0][0], rule.min_change, paired.MIN_CHANGE)
            judgement = paired.judge_pairs(
                pairs, better=about.better, unit=about.unit, risk=risk / len(keys), min_change=least
            )
        found.append(
            results.with_rules(Result(key, judgement, about.unit, about.better, len(pairs)), rule, (about.commit,))
        )
    return found


def _concluded(result: Result, trial: _Trial) -> Result:
    notes = [counted(result.runs, "pair")] + ["doubtful: more --rounds would settle it"] * result.judgement.more_runs
    result = replace(result, judgement=replace(result.judgement, more_runs=0), notes=(*result.notes, *notes))
    before, after = (
        [run for sides in trial.rounds for run in sides[side] if run.benchmark == result.key.benchmark]
        for side in (0, 1)
    )
    event = why.event_of(result.key.metric, after[-1]) if before and after else None
    if result.judgement.verdict != "regressed" or event is None:
        return result
    return replace(result, why=why.explain(event, before, after, result.unit == "s" or None))


def _failure(trial: _Trial, kept: Path) -> Result:
    """A benchmark that only the base cannot run is new. One that this checkout cannot run is missing."""
    base, head = (outcome.fault for outcome in trial.outcomes)
    fault, side = head or base, "head" if head else "base"
    assert fault is not None
    note = f"{fault.name} {fault.state}{' on the base' * (not head)}: {fault.note}; see {kept / side / fault.log}"
    return Result(
        SeriesKey(trial.variant.name, "", "", ""), Judgement("missing" if head else "new", None), notes=(note,)
    )


def _import_path(root: Path) -> dict[str, str]:
    """Otherwise a package that is installed as editable would be this checkout's on both sides."""
    folders = [str(root / "src")] * (root / "src").is_dir() + [str(root), os.environ.get("PYTHONPATH", "")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, folders))}


def _identity(workspace: Workspace, ref: str, commit: str) -> dict[str, str]:
    full = workspace.git("rev-parse", "--symbolic-full-name", "--verify", "--quiet", "--end-of-options", ref)
    name = full.removeprefix("refs/heads/").removeprefix("refs/remotes/origin/").removeprefix("refs/tags/")
    return {"GITHUB_SHA": commit, "GITHUB_REF_NAME": name or ref} | dict.fromkeys(_PULL_REQUEST, "")


@contextmanager
def _worktree(workspace: Workspace, commit: str) -> Iterator[Path]:
    def git(*arguments: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(["git", "-C", workspace.root, "worktree", *arguments], capture_output=True, text=True)

    with tempfile.TemporaryDirectory(prefix="benchlog-", ignore_cleanup_errors=True) as folder:
        root = Path(folder, workspace.root.name)
        try:
            if (added := git("add", "--detach", str(root), commit)).returncode:
                raise BenchlogError(f"git could not check out the base ({added.stderr.strip()}); check TMPDIR.")
            yield root
        finally:
            git("remove", "--force", str(root))
