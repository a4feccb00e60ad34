"""Small files that we wrote, in formats whose tools the tests cannot run."""

import json

SHA = "a9069c1" + "0" * 33
BENCHER = json.dumps(
    {
        "sort": {"latency": {"value": 88.0, "lower_value": 87, "upper_value": 89}, "Throughput": {"value": 5.5}},
        "app-bencher-ignore": {"file-size": {"value": 42}, "build-time": {"value": 87}, "instructions": {"value": 9}},
    }
)
CUSTOM = json.dumps(
    [{"name": "load", "unit": "ms", "value": 12.5, "range": "3"}, {"name": "serve", "unit": "req/s", "value": "70"}]
)


def entry(number, tool, *benches):
    commit = {
        "id": f"c{number:03}",
        "timestamp": f"2024-01-{number:02}T10:00:00+01:00",
        "message": "a } ; ' \" </script>",
    }
    listed = [{"name": name, "value": value, "unit": unit} for name, value, unit in benches]
    return {"commit": commit, "date": 1704103200000 + number * 86400000, "tool": tool, "benches": listed}


DATA_JS = "window.BENCHMARK_DATA = " + json.dumps(
    {
        "repoUrl": "https://example.invalid/team/app",
        "entries": {
            "Benchmark": [
                entry(n, "catch2", ("sort", *((950, "ns") if n < 9 else (1.05, "us")))) for n in range(1, 17)
            ],
            "Size": [entry(1, "customBiggerIsBetter", ("free", 150, "MB"))],
            "Go": [
                entry(
                    1,
                    "go",
                    ("BenchmarkPut", 325, "ns/op\t  64 B/op"),
                    ("BenchmarkPut - ns/op", 325, "ns/op"),
                    ("BenchmarkPut - B/op", 64, "B/op"),
                )
            ],
        },
    },
    indent=2,
)
WIDE = """time,commit,throughput,latency (ms),remark
2026.01.01 3:00:00 +0100,aaa0,154023,10.43,first
2026.01.13 3:00:00 +0100,1234e56,138455,,"a, b"
"""
LONG = """benchmark,metric,value,unit,commit,time,branch
gpt2,step_wall,212.5,ms,aaa0,2026-01-13T02:00:00Z,main
gpt2,tokens,1039.8,tok/s,aaa0,2026-01-13T02:00:00Z,main
café,step_wall,0.5,s,aaa1,2026-01-02T02:00:00Z,fix
"""
JOB = "".join(
    f"2026-03-04T05:06:{second:02}.1234567Z {line}\n"
    for second, line in enumerate(
        [
            "[command]/usr/bin/git log -1 --format=%H",
            SHA,
            "##[group]Run BENCHMARK_LOG=llama python3 examples/llama.py",
            "ran model in   9.00 ms",
            "\x1b[32mtotal  25.10 ms, 39.84 tok/s\x1b[0m, 12 GB/s",
            "##[group]Run python3 gpt2.py",
            "ran model in 5.12 ms",
            "##[group]Run BENCHMARK_LOG=sd python3 sd.py",
            "step in 412.33 ms, using 2.1 GB",
            "##[group]Run BENCHMARK_LOG=cifar python3 cifar.py",
            *(
                f"  {n} {ms:7.2f} ms run,    2.22 ms python,  1.0 ms CL"
                for n, ms in enumerate((23151, 1019, 19.3, 18.7))
            ),
            "##[group]Run BENCHMARK_LOG=pilot python3 a.py",
            "unjitted: 900.00 ms",
            "jitted:   17.20 ms",
            "##[group]Run BENCHMARK_LOG=pilot3 python3 b.py",
            "enqueue   1.20 ms -- total run  17.30 ms",
        ]
    )
)
