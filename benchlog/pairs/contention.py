"""Takes the share of other programs out of a pair whose work is spread over several threads or processes.

On a busy machine each thread waits for a core, which adds noise, and hides a slower loader behind a delayed main
thread. The kernel counts how long each thread ran, and how long it waited. With the cores to itself, a turn would have
taken the longer of two times: its own less its threads' waiting, and its own less what other programs had of the cores.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, quantiles

from benchlog.judging.paired_series import Round
from benchlog.model.runs import Metric, Run
from benchlog.pairs.player import Behaviour, TurnUsage

# These are choices.
_NOTABLE = 0.1  # Of the time that the threads ran: both their waiting, and the CPU time of other programs.
_LEAST_SEEN = 0.8  # Of a side's CPU time. A thread that ends within a turn takes its counts along.
_FEWEST_SAMPLES = 8
_OUTLIER = 3  # Times the upper quartile. A garbage collection may fall in one side's steps and after the other's.


def without_other_programs(round_: Round, behaviours: Sequence[Behaviour], cores: int) -> Round:
    """Give each block's time and rate as one sample: its mean, as it would have been with the cores to itself."""
    before, after = ({run.benchmark: run for run in runs} for runs in round_)
    for benchmark in before.keys() & after.keys():
        old_turns, new_turns = (behaviour.turn_usage[benchmark] for behaviour in behaviours)
        if not _is_contended([*old_turns, *new_turns], cores):
            continue
        olds, news = (_by_name(side[benchmark]) for side in (before, after))
        for name in olds.keys() & news.keys():
            old, new = olds[name], news[name]
            settled = range(max(old.warmup, new.warmup, 1), min(len(old.times_ns), len(new.times_ns)))
            if new.kind in ("wall", "throughput"):
                old_costs, new_costs = _costs(old, settled, old_turns, cores), _costs(new, settled, new_turns, cores)
                if len(common := old_costs.keys() & new_costs.keys()) >= _FEWEST_SAMPLES:
                    olds[name] = _with_cost(old, fmean(old_costs[place] for place in common))
                    news[name] = _with_cost(new, fmean(new_costs[place] for place in common))
        before[benchmark] = replace(before[benchmark], metrics=tuple(olds.values()))
        after[benchmark] = replace(after[benchmark], metrics=tuple(news.values()))
    return Round(_updated(round_.before, before), _updated(round_.after, after))


def _is_contended(turns: Sequence[TurnUsage], cores: int) -> bool:
    ran = sum(turn.ran for turn in turns)
    is_seen = ran > _LEAST_SEEN * sum(turn.cpu for turn in turns)
    of_others = sum(cores * turn.seconds - turn.idle for turn in turns) - ran
    return is_seen and min(sum(turn.delayed for turn in turns), of_others) > _NOTABLE * ran


def _costs(metric: Metric, places: range, turns: Sequence[TurnUsage], cores: int) -> dict[int, float]:
    """Return the seconds of each of these samples that is no outlier. A rate gives the seconds for one unit of work."""
    costs = {}
    for place in places:
        sample, end = metric.samples[place], metric.times_ns[place]
        start = end - round(sample * 1e9) if metric.kind == "wall" else metric.times_ns[place - 1]
        if sample > 0 and (share := _own_share(turns, start, end, cores)):
            costs[place] = share * (sample if metric.kind == "wall" else 1 / sample)
    if len(costs) < _FEWEST_SAMPLES:
        return {}
    most = _OUTLIER * quantiles(costs.values())[-1]
    return {place: cost for place, cost in costs.items() if cost <= most}


def _own_share(turns: Sequence[TurnUsage], start: int, end: int, cores: int) -> float:
    """Return the share of this time that the side would have needed alone, or 0 if it had no turn in it."""
    first, last = bisect_right(turns, start, key=lambda t: t.end_ns), bisect_left(turns, end, key=lambda t: t.start_ns)
    needed = passed = 0.0
    for turn in turns[first:last]:
        if turn.ran:
            share = max(turn.ran / (turn.ran + turn.delayed), (turn.ran + turn.idle) / cores / turn.seconds)
            overlap = min(turn.end_ns, end) - max(turn.start_ns, start)
            needed, passed = needed + overlap * share, passed + overlap
    return needed / passed if passed else 0.0


def _with_cost(metric: Metric, cost: float) -> Metric:
    value = cost if metric.kind == "wall" else 1 / cost
    return replace(metric, value=value, samples=(value,), times_ns=(), warmup=0)


def _by_name(run: Run) -> dict[str, Metric]:
    return {metric.name: metric for metric in run.metrics}


def _updated(runs: Sequence[Run], by_benchmark: dict[str, Run]) -> list[Run]:
    by_id = {run.id: run for run in by_benchmark.values()}
    return [by_id.get(run.id, run) for run in runs]
