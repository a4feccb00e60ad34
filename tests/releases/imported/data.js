window.BENCHMARK_DATA = {"entries": {"Go": [{"commit": {"id": "a", "url": "/pull/7/commits/a"}, "date": 1768262400000, "tool": "go", "benches": [
{"name": "BenchmarkA", "value": 2, "unit": "ns/op", "extra": "2 procs"}, {"name": "BenchmarkA", "value": 4, "unit": "ns/op", "extra": "4 procs"}]}]}}
