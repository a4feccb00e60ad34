"""Runs two versions in turns on this machine, and judges them pair by pair."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from benchlog.errors import BenchlogError
from benchlog.judging import lineage, pairing
from benchlog.judging.pairing import COMPARISON_P_VALUE, Round
from benchlog.model.suites import Outcome
from benchlog.model.verdicts import Base, Check, Result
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
    rounds: list[Round] = field(default_factory=list)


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
                judged = _judge(workspace, trial, ref, commit, COMPARISON_P_VALUE / len(variants) * shares[look])
                if not is_good or any(each.fails for each in judged) or not any(each.suspect for each in judged):
                    break
            if interruption:
                raise KeyboardInterrupt
            found += judged if is_good else [_failure(trial, kept)]
    Ledger(workspace.folder).keep_last(workspace.config.suite.keep)
    checkout = identify(str(workspace.root))
    note = f"Both ran on this machine in turns, in an order drawn from --seed {seed}."
    return Check(sorted(found, key=Result.rank), checkout["commit"], Base(ref, commit), [note], checkout["dirty"])


def _round(sides: list[Bench], trial: _Trial, order: list[int]) -> bool:
    known = [len(outcome.runs) for outcome in trial.outcomes]
    if not all(sides[side].measure(trial.variant, trial.outcomes[side]) for side in order):
        return False
    with sides[0].workspace.reading() as store:
        made = [
            list(reading.with_ids(store, each.runs[count:])) for each, count in zip(trial.outcomes, known, strict=True)
        ]
    trial.rounds.append(Round(*made))
    return True


def _judge(workspace: Workspace, trial: _Trial, ref: str, commit: str, p_value: float) -> list[Result]:
    with workspace.reading() as store:
        sources = workspace.sources(store)
        span = lineage.up_to(sources, _identity(workspace, ref, commit)["GITHUB_REF_NAME"], commit)
        return pairing.judge_rounds(sources, trial.rounds, span, p_value)


def _failure(trial: _Trial, kept: Path) -> Result:
    """A benchmark that only the base cannot run is new. One that this checkout cannot run is missing."""
    base, head = (outcome.fault for outcome in trial.outcomes)
    fault, side = head or base, "head" if head else "base"
    assert fault is not None
    note = f"{fault.name} {fault.state}{' on the base' * (not head)}: {fault.note}; see {kept / side / fault.log}"
    return Result(trial.variant.name, "", "", "", "missing" if head else "new", notes=(note,))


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
