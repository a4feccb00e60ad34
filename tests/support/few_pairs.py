"""Lets three pairs prove a slowdown, in place of eight. It is also a plugin, for a gate that pytest runs.

It is for tests of what each side runs, whose every figure is exact. Any noise would now give false alarms.
"""


def allow():
    from benchlog.judging import paired_series  # The sides of a pair load this plugin too, and need none of that.

    assert paired_series.ERROR_RATE < 0.25
    paired_series.ERROR_RATE = 0.25


def pytest_configure(config):
    if config.option.benchlog_confirm:
        allow()
