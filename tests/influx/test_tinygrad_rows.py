"""History from the rows that tinygrad's own `bench_log.py` wrote."""


def write_as_tinygrad(influx, name, commit, number, steps):
    """One request, with no timestamps, and another id for each kind of event."""
    events = {"step_wall": steps, "load_weights_wall": [2.5], "gflops": [40]}
    series = f"{name},attempt=1,commit={commit},device=CPU,ref=master"
    lines = [
        f'{series},id={field}{number},index={index} {field}={value},x="{number}"'
        for field, values in events.items()
        for index, value in enumerate(values)
    ]
    influx.write("\n".join(lines))


def test_old_rows_become_runs_and_summaries_and_stay_as_they_were(project, influx):
    commit, steps = project.commit(), [9.0, *(1 + n / 1000 for n in range(11))]
    write_as_tinygrad(influx, "gpt2", commit, 41, steps)
    write_as_tinygrad(influx, "gpt2", "gone", 42, [2.0])
    write_as_tinygrad(influx, r'a\ "b"', "gone", 42, [3.0])
    project.env |= influx.env
    project.python("log_event_instant('n', 1)", BENCHMARK_LOG="gpt2", BENCHLOG_INDEX_TAG="1", BENCHLOG_DIR="other")
    before = influx.query("SELECT * FROM gpt2")
    assert project.json("pull", "--backfill", "--machine", "tinybox") == {"seen": 3, "added": 3, "skipped": 0}
    assert project.json("pull", "--backfill")["added"] == 0
    assert influx.query("SELECT * FROM gpt2") == before
    old = {line["metric"]: line for line in project.export("--commit", commit)}
    assert (old["step_wall"]["samples"], old["step_wall"]["warmup"], old["gflops"]["better"]) == (steps, 1, "higher")
    assert [old["gflops"][key] for key in ("run", "ref", "commit_time")] == ["41", "master", "2026-01-02T03:04:05Z"]
    summaries = influx.query("SELECT value FROM benchlog_summary WHERE machine = 'tinybox' AND metric = 'step_wall'")
    assert sorted(row["value"] for row in summaries) == [1.005, 2, 3]  # Two may be of one millisecond.
