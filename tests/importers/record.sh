#!/usr/bin/env bash
# Remakes recorded/: what the real tools write for our own tiny benchmarks, each beside the tool's own report.
# Needs go, cargo, g++, and Debian's libbenchmark-dev and librust-criterion-dev.
set -euo pipefail
out=$(cd "$(dirname "$0")" && pwd)/recorded
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf "$out" && mkdir "$out" && cd "$work"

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
cd ..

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
find "$out" -type f -exec sed -i -E "s#$work#/project#g; s#\"/[^\"]*/lib/python#\"/lib/python#; s#existing-py_[^ \"]*#existing-py#g" {} +
