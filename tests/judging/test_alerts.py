from benchlog.config.settings import Config, Rule
from benchlog.judging import alerts
from benchlog.model.notes import Reason
from benchlog.model.verdicts import Result


def test_alerts_open_again_only_if_it_gets_worse_and_close_when_accepted():
    def follow(earlier, value, verdict="regressed", high_sd=False, **rule):
        reasons = (Reason.of("high sd", k=3, runs=9),) if high_sd else ()
        result = Result("a", "m", "d", "x", verdict, value, 1, detectable=0.05, reasons=reasons)
        return alerts.follow(earlier, [result], "abcdef", Config(rules=(Rule(**rule),)))

    first = follow([], 1.5).new
    assert follow(first, 1.55).still == first == follow(first, 1.4, "unchanged").still
    assert [each.value for each in follow(first, 2.5).open] == [2.5]
    for rule in ({"accept": ("abcd",)}, {"accept_up_to": 1.6}, {"mute": True}):
        assert follow(first, 1.5, "unchanged", **rule).resolved == first
    far = follow([], 0.9, "improved", high_sd=True).new
    assert far[0].kind == "High SD" and follow(far, 0.9, "unchanged").resolved == far
