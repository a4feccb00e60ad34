"""Lets three pairs prove a slowdown, in place of eight. It is also a plugin, for a gate that pytest runs.

It is for tests of what each side runs, whose every figure is exact. Any noise would now give false alarms.
"""

import os

NO_PROFILES = "TESTS_NO_PROFILES"
"""With this set, a proven slowdown is not profiled either, which takes six more executions."""


def allow():
    from benchlog.judging import paired_series  # The sides of a pair load this plugin too, and need none of that.

    assert paired_series.ERROR_RATE < 0.25
    paired_series.ERROR_RATE = 0.25
    if os.environ.get(NO_PROFILES):
        from benchlog.pairs import side_profiles

        assert side_profiles.profile_with_base and side_profiles.profile_rounds
        side_profiles.profile_with_base = side_profiles.profile_rounds = lambda *_: None


def pytest_configure(config):
    if config.option.benchlog_confirm:
        allow()
