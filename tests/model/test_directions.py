"""The one rule for which way is better."""

import pytest

from benchlog.model import directions

UNITS = {
    "higher": ["tokens/s/gpu", "images/sec/GPU", "TFLOPS/GPU", "tok/s per device", "req/min", "MS/s", "GB/s", "fps"],
    "lower": ["s", "ms/token", "s/it", "errors/s", "B/op", "MiB", "cycles/iter", "allocs/op", "J"],
    "unknown": ["", "%", "x", "count", "tokens"],
}
NAMES = {
    "higher": """accuracy val_acc eval/accuracy.last top5 acc1 pass@1 mAP f1 rougeL reward BytesPerSecond tok/s
        items_per_second kernels_per_sec memory_bandwidth cache_hit_rate latency_speedup gflops qps.p1""",
    "lower": """loss valLoss top1_error error_rate miss_rate time_to_accuracy perplexity fid_score peak_rss latency_ms
        reward_kernel_count score_instructions jax_recompilations binary_size errors_per_second""",
    "unknown": """value tokens generated learning_rate FooInvRate batch_size grad_norm time_saved free_memory loss_scale
        reward_std accumulation_steps mapping ops_count acc_stderr flops_per_token tokens_per_kernel call_rate""",
}


@pytest.mark.parametrize("better", UNITS)
def test_a_unit_or_else_a_name_gives_the_direction(better):
    assert [unit for unit in UNITS[better] if directions.of("value", unit) != better] == []
    assert [name for name in NAMES[better].split() if directions.of(name, "") != better] == []


@pytest.mark.parametrize(
    ("name", "unit", "better"),
    [
        ("score", "s", "lower"),
        ("accuracy", "%", "higher"),
        ("gc.alloc.rate", "MB/sec", "lower"),
        ("x", "errors", "lower"),
    ],
)
def test_a_name_and_a_unit_are_read_together(name, unit, better):
    assert directions.of(name, unit) == better


def test_a_curve_goes_by_its_own_name_and_then_by_its_title():
    curves = [("accuracy", "train"), ("accuracy", "loss"), ("schedule", "lr")]
    assert [directions.of_curve(*curve) for curve in curves] == ["higher", "lower", "unknown"]


@pytest.mark.parametrize(
    ("title", "series", "better"),
    [
        ("Accuracy and perplexity", "perplexity", "lower"),
        ("Accuracy and perplexity", "accuracy", "higher"),
        ("Accuracy and perplexity", "val", "unknown"),
        ("loss/accuracy", "val", "unknown"),
        ("Loss vs. LR", "lr", "unknown"),
        ("Loss", "loss scale", "unknown"),
        ("train/loss", "rank 0", "lower"),
    ],
)
def test_a_title_gives_a_curve_its_direction_only_if_it_names_one_thing(title, series, better):
    assert directions.of_curve(title, series) == better
