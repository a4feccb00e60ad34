# Copy this to .github/workflows/benchmarks.yml, and put in your own command and benchlog's git URL.
name: benchmarks
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  benchmark:
    runs-on: ubuntu-latest
    env:
      INFLUXDB_HOST: ${{ secrets.INFLUXDB_HOST }} # Empty for a pull request from a fork, which then sends nothing.
      INFLUXDB_TOKEN: ${{ secrets.INFLUXDB_TOKEN }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "git+${{ vars.BENCHLOG_GIT_URL }}"
      - run: python bench.py
        env:
          BENCHMARK_LOG: my-benchmark
      - run: benchlog push
        if: always() && env.INFLUXDB_HOST != ''
