"""One way to write a length of time, for settings, budgets and ages."""

import time

import pytest

from benchlog.api.arguments import duration, moment
from benchlog.errors import BenchlogError

LENGTHS = {"90s": 90, "250ms": 0.25, "10min": 600, "1.5 H": 5400, "2 hours": 7200, "30d": 2592000, "8w": 4838400}


@pytest.mark.parametrize(("text", "seconds"), LENGTHS.items())
def test_a_duration_is_also_an_age(text, seconds):
    before = time.time()
    assert duration(text) == seconds
    assert before - seconds <= moment(text) <= time.time() - seconds


def test_a_number_alone_is_seconds_of_a_duration_and_days_of_an_age_unless_it_is_a_date():
    assert (duration("30"), round((time.time() - moment("30")) / 86400), moment("20260113")) == (30, 30, 1768262400)


def test_an_age_in_m_is_asked_about():
    assert duration("3m") == 180
    with pytest.raises(BenchlogError, match="minutes or months"):
        moment("3m")


@pytest.mark.parametrize("read", [duration, moment])
@pytest.mark.parametrize("text", ["-1h", "5MB", "soon", "", "1e99"])
def test_anything_else_is_refused(read, text):
    with pytest.raises(BenchlogError):
        read(text)
