#!/usr/bin/env bash
# Remakes recorded/: what the real tools write for our own tiny benchmarks, each beside the tool's own report.
# Needs go, cargo, g++, npm, ruby, micromamba, and Debian's libbenchmark-dev, librust-criterion-dev and catch2.
# With arguments, such as "ruby catch2", it remakes only those parts.
set -euo pipefail
out=$(cd "$(dirname "$0")" && pwd)/recorded
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

record_go() {
mkdir -p go/one go/two && echo "module example.invalid/store" > go/go.mod
for package in one two; do cat > go/$package/a_test.go <<END
package $package
import "testing"
var kept []byte
func BenchmarkPut(b *testing.B) { b.SetBytes(64); for i := 0; i < b.N; i++ { kept = make([]byte, 64) } }
END
done
cat >> go/one/a_test.go <<'END'
func BenchmarkGet(b *testing.B) { b.Run("size-1024", BenchmarkPut) }
func BenchmarkChatty(b *testing.B) { println("hello 3 times"); for i := 0; i < b.N; i++ { kept = make([]byte, 8) } }
func BenchmarkSkipped(b *testing.B) { b.Skip("not today") }
END
(cd go && go test -bench . -benchmem -count 5 -benchtime 5ms -cpu 8 ./... > "$out/go.txt" 2>&1)
(cd go && go test -bench 'Get|Put' -benchtime 5ms -cpu 1 ./... > "$out/go-one-cpu.txt")
}

record_go_faults() {
echo "module example.invalid/faults" > go.mod
cat > a_test.go <<'END'
package faults
import ("fmt"; "testing")
func BenchmarkTalks(b *testing.B) { fmt.Print("ready"); b.ReportMetric(7, "99th-ns"); b.ReportMetric(3, "ms/op") }
func BenchmarkRows(b *testing.B) { fmt.Println("2\t5 tables"); b.ReportMetric(0, "ns/op"); b.ReportMetric(43, "rows/s") }
func BenchmarkFails(b *testing.B) { b.Fatal("no") }
func BenchmarkPanics(b *testing.B) { panic("oops") }
END
go test -bench . -benchtime 5x -cpu 4 > "$out/go-faults.txt" 2>&1 || true
go test -bench . -benchtime 5x -cpu 4 -json > "$out/go-faults.jsonl" 2>&1 || true
}

record_google_csv() {
cat > rates.cc <<'END'
#include <benchmark/benchmark.h>
static void Spin(benchmark::State& state) {
  for (auto _ : state) benchmark::DoNotOptimize(state.range(0) * 3);
  state.counters["cells"] = benchmark::Counter(state.iterations() * 7, benchmark::Counter::kIsRate);
  state.counters["depth"] = 2.5;
}
BENCHMARK(Spin)->Arg(1)->Arg(2)->Repetitions(3);
BENCHMARK_MAIN();
END
g++ -O1 rates.cc -o rates -lbenchmark -lpthread
./rates --benchmark_min_time=0.01 --benchmark_format=csv --benchmark_out="$out/google-rates.json" > "$out/google-rates.csv" 2>&1
}

record_catch2() {
cat > cases.h <<'END'
#include <stdexcept>
#include <vector>
TEST_CASE("Vectors") {
  BENCHMARK("fill") { return std::vector<int>(1000); };
  BENCHMARK("a name that is too long to fit into the first column of the table") { return std::vector<int>(9); };
  BENCHMARK("throws") { throw std::runtime_error("no"); };
}
TEST_CASE("Strings") { BENCHMARK("fill") { return std::string(90000, 'a'); }; }
END
printf '#define CATCH_CONFIG_MAIN\n#define CATCH_CONFIG_ENABLE_BENCHMARKING\n#include <catch2/catch.hpp>\n#include "cases.h"\n' > two.cc
printf '#include <catch2/catch_all.hpp>\n#include "cases.h"\n' > three.cc
micromamba create -qy -p "$work/library" -c conda-forge catch2=3
g++ two.cc -o two
g++ -std=c++17 three.cc -o three -I"$work/library/include" -L"$work/library/lib" -Wl,-rpath,"$work/library/lib" -lCatch2Main -lCatch2
./two --benchmark-samples 9 --benchmark-resamples 99 > "$out/catch2-v2.txt" || true
./three --benchmark-samples 9 --benchmark-resamples 99 --order decl > "$out/catch2-v3.txt" || true
./three --benchmark-samples 9 --benchmark-no-analysis --order decl > "$out/catch2-means.txt" || true
}

record_javascript() {
npm init -y > /dev/null && npm install --silent --no-audit benchmark@2 vitest@3
cat > suite.js <<'END'
new (require("benchmark").Suite)()
  .add("join 2 x 3", () => [1, 2].join(), { maxTime: 0.2 })
  .add("throws", () => { throw new Error("no"); })
  .add("sort", () => [3, 1, 2].sort(), { maxTime: 0.2 })
  .on("cycle", (event) => console.log(String(event.target)))
  .run();
END
node suite.js > "$out/benchmark-js.txt"
node -e 'console.time("load"); setTimeout(() => console.timeEnd("load"), 1200)' > "$out/console-time.txt"
cat > lists.bench.js <<'END'
import { bench, describe } from "vitest";
describe("lists", () => {
  bench("sort", () => { Array.from({ length: 9999 }, Math.random).sort(); }, { time: 50 });
  bench("throws", () => { throw new Error("no"); });
});
END
npx vitest bench --run --outputJson "$out/vitest.json" > /dev/null || true
}

record_ruby() {
ruby -rbenchmark -e 'Benchmark.bmbm { |x| x.report("sum:") { (1..900000).each {} }; x.report("nap") { sleep 0.05 } }' > "$out/ruby.txt"
}

record_google() {
cat > google.cc <<'END'
#include <benchmark/benchmark.h>
#include <vector>
static void Fill(benchmark::State& state) {
  for (auto _ : state) { std::vector<int> numbers(state.range(0)); benchmark::DoNotOptimize(numbers.data()); }
  state.SetComplexityN(state.range(0));
  state.SetBytesProcessed(state.iterations() * state.range(0) * 4);
}
static void Broken(benchmark::State& state) { state.SkipWithError("no device"); }
BENCHMARK(Fill)->Arg(1000)->Arg(8000)->Repetitions(3)->Complexity();
BENCHMARK(Fill)->Name("Large")->Arg(100000)->Unit(benchmark::kMicrosecond);
BENCHMARK(Fill)->Name("Summed")->Arg(10)->Repetitions(3)->ReportAggregatesOnly();
BENCHMARK(Broken);
BENCHMARK_MAIN();
END
g++ -O1 google.cc -o google -lbenchmark -lpthread
./google --benchmark_min_time=0.01 --benchmark_out="$out/google.json" > "$out/google.report" 2> /dev/null
}

record_rust() {
mkdir -p rust/src rust/benches rust/.cargo && cd rust
printf '[source.crates-io]\nreplace-with = "debian"\n[source.debian]\ndirectory = "/usr/share/cargo/registry"\n' > .cargo/config.toml
printf '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n[dev-dependencies]\ncriterion = "0.3"\n[[bench]]\nname = "sums"\nharness = false\n' > Cargo.toml
cat > src/lib.rs <<'END'
#![feature(test)]
extern crate test;
pub fn sum(n: u64) -> u64 { (0..n).map(test::black_box).sum() }
#[bench] fn short(b: &mut test::Bencher) { b.iter(|| sum(10)) }
#[bench] fn long(b: &mut test::Bencher) { b.bytes = 80000; b.iter(|| sum(10000)) }
#[bench] #[ignore] fn ignored(b: &mut test::Bencher) { b.iter(|| sum(1)) }
END
cat > benches/sums.rs <<'END'
use criterion::*;
fn all(c: &mut Criterion) {
    c.bench_function("sum 10", |b| b.iter(|| sums::sum(10)));
    let mut group = c.benchmark_group("a group with a very long name");
    group.throughput(Throughput::Bytes(80000)).bench_function("sum 10000", |b| b.iter(|| sums::sum(10000)));
}
criterion_group!(benches, all);
criterion_main!(benches);
END
export RUSTC_BOOTSTRAP=1
cargo bench --offline --no-run 2> /dev/null
cargo bench --offline --lib > "$out/cargo.txt" 2>&1
for _ in first second; do  # The second also prints the change.
    cargo bench --offline --bench sums -- --warm-up-time 1 --measurement-time 1 --noplot > "$out/criterion.txt" 2>&1
done
}

record_asv() {
rm -rf "$out/asv1" "$out/asv2"
mkdir -p asv/benchmarks && cd asv && touch benchmarks/__init__.py
echo '{"version": 1, "project": "sums", "repo": ".", "branches": ["main"], "environment_type": "existing"}' > asv.conf.json
cat > benchmarks/sums.py <<'END'
def setup(n=0, kind=""):
    if (n, kind) == (10, "tuple"): raise NotImplementedError
def time_make(n, kind):
    if (n, kind) == (1000, "tuple"): raise ValueError
    list(range(n))
time_make.params, time_make.param_names, time_make.repeat = ([10, 1000], ["list", "tuple"]), ["n", "kind"], 3
def track_rate(): return 41.5
track_rate.unit = "ops/s"
def peakmem_list(): return [0] * 1000000
END
git init -qb main && git add . && GIT_COMMITTER_DATE=2026-01-02T03:04:05Z git -c user.name=tests -c user.email=tests@example.invalid commit -qm sums
for pair in 1:0.4.2 2:0.6.6; do
    environment=$work/env${pair%:*}
    python3 -m venv "$environment"
    "$environment/bin/pip" install -q "setuptools<58" wheel # What asv 0.4 builds with.
    "$environment/bin/pip" install -q --no-build-isolation "asv==${pair#*:}"
    HOME=$environment "$environment/bin/asv" machine --machine box --yes > /dev/null
    HOME=$environment "$environment/bin/asv" run -m box -E existing --set-commit-hash "$(git rev-parse HEAD)" --record-samples > "$out/asv${pair%:*}.report" || true
    for file in results/box/*existing*; do mv "$file" results/box/commit-existing.json; done
    mv results "$out/asv${pair%:*}"
done
}

for part in ${*:-go go_faults google google_csv catch2 javascript ruby rust asv}; do
    (mkdir "$work/$part"; cd "$work/$part"; "record_$part")
done
find "$out" -type f -exec sed -i -E "s#$work/[a-z_0-9]*#/project#g; s#\"/[^\"]*/lib/python#\"/lib/python#; s#existing-py_[^ \"]*#existing-py#g" {} +
