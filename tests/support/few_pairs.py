"""Shortens the measuring of tests that are about something else. It is also a plugin, for a gate that pytest runs."""

import os

NO_PROFILES = "TESTS_NO_PROFILES"


def allow():
    """Let three pairs prove a slowdown, in place of eight. An unchanged series with noise would now raise alarms."""
    from benchlog.judging import paired_series  # The sides of a pair load this plugin too, and need none of that.

    assert paired_series.ERROR_RATE < 0.25
    paired_series.ERROR_RATE = 0.25


def skip_profiles():
    """If NO_PROFILES is set, do not profile a proven slowdown, which takes six more executions."""
    if os.environ.get(NO_PROFILES):
        from benchlog.pairs import side_profiles

        assert side_profiles.profile_with_base and side_profiles.profile_rounds
        side_profiles.profile_with_base = side_profiles.profile_rounds = lambda *_: None


def pytest_configure(config):
    if config.option.benchlog_confirm:
        allow()
        skip_profiles()
