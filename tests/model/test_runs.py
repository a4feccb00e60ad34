import pytest

from benchlog.model.runs import Metric


def test_events_say_what_they_measure_and_it_survives_an_export(project):
    project.python("with WallTimeEvent('a_kernel'): log_event_instant('tokens', 3)")
    project.benchlog("time", "--", "true")
    exported = project.benchlog("export").stdout
    project.benchlog("import", "-", input=exported, BENCHLOG_DIR="other")
    assert {line["metric"]: (line["event"], line["kind"]) for line in project.export(BENCHLOG_DIR="other")} == {
        "a_kernel_wall": ("a_kernel", "wall"),
        "tokens": ("", ""),
        "command_wall": ("command", "wall"),
        "command_cpu": ("command", "cpu"),
        "command_peak_memory": ("command", "peak_memory"),
        "command_total_memory": ("command", "total_memory"),
    }


@pytest.mark.parametrize(
    ("name", "event", "kind"),
    [("load_weights_wall", "load_weights", "wall"), ("step_kernel_count", "step", "kernel_count"), ("gflops", "", "")],
)
def test_a_metric_that_has_only_a_name_follows_the_convention(name, event, kind):
    assert (Metric(name, 1.0).event, Metric(name, 1.0).kind) == (event, kind)
