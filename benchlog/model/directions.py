"""Says which way is better for a metric that does not say so itself, from its unit and its name.

This is the one rule for recorded, imported and pulled metrics, and for the board's curves. It answers "unknown" where
a word could go either way, since a wrong direction turns a regression into an improvement.
"""

import functools
import re

from benchlog.model import statistics, units
from benchlog.model.runs import Better, infer_event_and_kind


def _any_of(words: str) -> re.Pattern[str]:
    """Return a pattern that finds any of the words, also in the plural or with a number after it, as in top5."""
    return re.compile(rf"\b(?:{'|'.join(words.split())})(?:e?s)?\d*\b")


_FAULTS = "err error fail failed failure fault miss stall retry retries drop dropped timeout crash"
_WORK = "cycle instruction alloc allocation malloc block gas line kernel call syscall collection recompilation"
_RATE_OF_COST = _any_of(f"{_FAULTS} alloc allocation")
_COUNT_OF_WORK = _any_of(f"{_WORK} [mkuμ]?j joule k?wh")
_THROUGHPUT = _any_of("throughput goodput bandwidth speed")
_JOINS_NAMES = re.compile(r"[&,+]|\b(?:and|vs|versus)\b", re.I)

_BY_WORD: tuple[tuple[re.Pattern[str], Better], ...] = (
    (_any_of("speedup"), "higher"),
    # These turn a figure round, or make it a setting: "time saved", "loss scale", "reward std".
    (_any_of("saved saving reduction improvement gain free available inv inverse neg negative scale std diff delta "
             "stderr gap factor between rejected anomaly covered util return.code map.(?:size|len) "
             "(?:num|total).(?:fl)?ops (?:fl)?ops.(?:count|per.(?:token|step|sample|call|byte))"), "unknown"),
    (_any_of(f"{_FAULTS} loss time latency latencies duration delay elapsed runtime wall overhead cost ttft tpot "
             "perplexity ppl nll bpb bpc r?mse mae mape wer cer fid brier regret"), "lower"),
    (_any_of("throughput goodput bandwidth speed [kmgtp]?flops [kmgt]?ops iops [frqts]ps [kmg]?bps [kmg]?hz "
             "mfu efficiency acc accuracy precision recall f1 auc auroc auprc bleu rouge[l]? m?iou map ndcg mrr psnr "
             r"ssim dice r2 top.?\d+ pass.\d+ exact.match score reward return coverage "
             "(?:hit|success|win|pass|acceptance|frame).(?:rate|ratio)"), "higher"),
)  # fmt: skip
"""The first that fits decides, so "top1_error" is an error and not an accuracy."""
_RESOURCE = _any_of(
    f"{_WORK} memory mem rss heap vram byte [kmg]i?b [nuμm]s sec second cpu(?!.util) energy compiled "
    "(?:binary|bundle|code|file|model|wheel).size"
)


@functools.lru_cache(maxsize=4096)
def of(name: str, unit: str) -> Better:
    """Return the direction of a metric. Its unit decides if it can, and else the words of its name and unit do."""
    name = statistics.split(name)[0]
    words = _words(f"{name} {unit}")
    by_unit = of_unit(unit)
    if by_unit == "higher" and _RATE_OF_COST.search(words) and not _THROUGHPUT.search(words):
        return "lower"
    if by_unit != "unknown":
        return by_unit
    if not unit and infer_event_and_kind(name)[1] in ("kernel_count", "instructions"):
        return "lower"  # The rest of the name is that of an event.
    for pattern, direction in _BY_WORD:
        if pattern.search(words):
            return direction
    if units.is_rate(name) or units.is_rate(_words(name)):
        return "higher"
    counted = words.partition(" per ")[0]
    return "lower" if _RESOURCE.search(counted) and not counted.endswith("rate") else "unknown"


@functools.lru_cache(maxsize=1024)
def of_unit(unit: str) -> Better:
    """Return the direction that a unit shows by itself: that of a time, a size, a rate or a count of work."""
    if units.is_rate(unit):
        return "lower" if _RATE_OF_COST.search(_words(unit)) else "higher"
    counted = units.parts(unit)[0]
    is_cost = units.unit(counted).name in ("s", "B") or _COUNT_OF_WORK.fullmatch(counted.lower())
    return "lower" if is_cost else "unknown"


def of_curve(title: str, series: str) -> Better:
    """Return the direction of a curve, by its own name, or else by that name after its chart's title.

    A title that names several things, such as "Accuracy and perplexity", says nothing of any one curve.
    """
    own = of(series, "")
    ways = {of(word, "") for word in _words(title).split()}
    if own != "unknown" or _JOINS_NAMES.search(title) or ways >= {"lower", "higher"}:
        return own
    return of(f"{title} {series}", "")


def corrected(name: str, unit: str, stored: Better) -> Better:
    """Return the direction of a metric whose "lower" may be only a default."""
    return of(name, unit) if stored == "lower" else stored


def _words(text: str) -> str:
    """Return the text's words in lower case, with a space between them: "valLoss/top_1" gives "val loss top 1"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text).lower()))
