# Copy this to .github/workflows/benchmarks.yml. Put in your own command, and for OWNER whoever hosts benchlog.
name: benchmarks
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
env:
  INFLUXDB_HOST: ${{ secrets.INFLUXDB_HOST }} # Empty for a pull request from a fork, which then sends nothing.
  INFLUXDB_TOKEN: ${{ secrets.INFLUXDB_TOKEN }}
jobs:
  benchmark:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        model: [small, large]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "git+https://github.com/OWNER/benchlog"
      - run: python bench.py
        env:
          BENCHMARK_LOG: ${{ matrix.model }}
      - uses: OWNER/benchlog@main # Measures any suspect against the base, on this runner.
        if: always()
        with:
          command: upload
  check:
    needs: benchmark
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
      - uses: OWNER/benchlog@main
