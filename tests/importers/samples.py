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


def jmh(mode, score, unit, threads=1, **more):
    result = {"score": score, "scoreUnit": unit, "rawData": [[score - 1], [score + 1]]}
    about = {"benchmark": "a.Sort.run", "mode": mode, "threads": threads, "jdkVersion": "17.0.2"}
    return about | {"params": {"size": "16"}, "primaryMetric": result} | more


GARBAGE = {
    "·gc.alloc.rate": {"score": 900.5, "scoreUnit": "MB/sec"},
    "·gc.alloc.rate.norm": {"score": 24, "scoreUnit": "B/op"},
}
JMH = json.dumps(
    [jmh("avgt", 4.5, "us/op", secondaryMetrics=GARBAGE), jmh("thrpt", 2.5, "ops/ms"), jmh("avgt", 9.5, "us/op", 4)]
)
JMH_CSV = """"Benchmark","Mode","Threads","Samples","Score","Score Error (99.9%)","Unit","Param: size"
"a.Sort.run","avgt",1,2,4.5,0.01,"us/op",16
"a.Sort.run:·gc.alloc.rate",avgt,1,2,900.5,NaN,MB/sec,16
"a.Sort.run:gc.alloc.rate.norm",avgt,1,2,24.0,NaN,B/op,16
"a.Sort.run","thrpt",1,2,2.5,0.01,"ops/ms",16
"a.Sort.run","avgt",4,2,9.5,0.02,"us/op",16
"""
DOTNET = json.dumps(
    {
        "HostEnvironmentInfo": {"ProcessorName": "Example CPU", "LogicalCoreCount": 4},
        "Benchmarks": [
            {
                "DisplayInfo": f"Sorts.Run: Job-ABCDEF(Runtime={runtime}, IterationCount=3) [N=10]",
                "FullName": "App.Sorts.Run(N: 10)",
                "Statistics": mean and {"Mean": mean, "OriginalValues": [mean - 2, mean + 1, mean + 1]},
                "Memory": {"Gen0Collections": 5, "TotalOperations": 2000, "BytesAllocatedPerOperation": 1536},
            }
            for runtime, mean in ((".NET 8.0", 1753900), (".NET 9.0", 900), ("Mono", None))
        ],
    }
)
DOTNET_CSV = """Method,Job,Runtime,IterationCount,WarmupCount,N,Mean,Error,StdDev,Gen0,Allocated
Run,Job-ABCDEF,.NET 8.0,3,Default,10,"1,753.9 μs",3.1 μs,2.0 μs,2.5000,1.5 KB
Run,Job-GHIJKL,.NET 9.0,3,Default,10,0.9 μs,0.1 μs,0.1 μs,2.5000,1.5 KB
Run,Job-MNOPQR,Mono,3,Default,10,NA,NA,NA,NA,NA
"""
_ESTIMATE = ["TrialEstimate", {"time": 250.5, "memory": 96, "allocs": 2}]
_GROUP = {
    "sort": ["BenchmarkGroup", {"data": {"10": _ESTIMATE}}],
    "sum": ["Trial", {"times": [1, 2, 9], "memory": 0, "allocs": 0}],
}
JULIA = json.dumps([{"Julia": "1.10.2", "BenchmarkTools": "1.0.0"}, [["BenchmarkGroup", {"data": _GROUP}]]])
HYPERFINE_2 = json.dumps(
    {
        "schema_version": 2,
        "metadata": {"start_time": "2026-11-04T00:58:37Z"},
        "results": [
            {
                "command": "sort big",
                "parameters": {"cache": {"value": "cold"}},
                "measurements": [
                    {
                        "time_wall_clock": {"value": wall, "unit": "second"},
                        "time_cpu": {"value": wall / 2, "unit": "second"},
                        "memory_peak_resident": {"value": 4096.0, "unit": "byte"},
                        "exit_code": code,
                    }
                    for wall, code in ((0.25, 0), (0.75, 0), (9, 1))
                ],
            }
        ],
    }
)
BENCHER_LIST = json.dumps(
    {
        "walk": [
            {"parameters": {"n": n}, "measures": {"latency": {"value": 250.0 * n, "p99": 900, "lower_value": 1}}}
            for n in (1, 2)
        ]
    }
)
CODSPEED = json.dumps(
    {
        "creator": {"name": "pytest-codspeed"},
        "python": {"sysconfig": {"py_version": "3.12.1"}},
        "benchmarks": [{"name": "t", "uri": "t.py::t", "stats": {"median_ns": 5.0, "rounds": 9}}],
    }
)
IAI = """sums::all::add small:vec![1,
2]
  Instructions:                1200|1000                 (+20.0000%) [+1.20000x]
  L1 Hit Rate:              99.5000|N/A                  (*********)
  ======= DHAT =======================================
  Total bytes:                   64|N/A                  (*********)
"""
_COUNTS = {
    "Callgrind": {"Ir": {"Both": [{"Int": 1200}, {"Int": 1000}]}, "L1HitRate": {"Left": {"Float": 99.5}}},
    "DHAT": {"TotalBytes": {"Left": {"Int": 64}}, "ReadsBytes": {"Right": {"Int": 1}}},
}
IAI_JSON = json.dumps(
    {
        "version": "6",
        "benchmark_exe": "sums",
        "module_path": "sums::all::add",
        "id": "small",
        "details": "vec![1,\n2]",
        "profiles": [
            {"tool": tool, "summaries": {"total": {"summary": {tool: {key: {"metrics": own[key]} for key in own}}}}}
            for tool, own in _COUNTS.items()
        ],
    }
)
LUAU = """SUCCESS: n queens        :    5.250ms +/-  0.400% on luau
FAILED:  'maze' on './luau'

Test      | Min       | Average   | StdDev%  | Driver
----------+-----------+-----------+----------+-------
n queens  |  5.100ms  |  5.250ms  |  0.400%  | luau
"""
DART = "Sort(RunTime): 12.5 us.\n"
FIREFOX = "load: all: 1200ms - timer ended\n"
