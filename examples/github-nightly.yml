# Copy this to .github/workflows/nightly.yml, and put in for OWNER whoever hosts benchlog.
name: nightly
on:
  schedule:
    - cron: "0 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  suite:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "benchlog[charts] @ git+https://github.com/OWNER/benchlog"
      - name: Restore the history and the open alerts
        uses: actions/cache/restore@v5
        with:
          path: .benchlog
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-
      - run: benchlog run --slack # The report also goes to the job summary.
        env:
          BENCHLOG_SLACK_TOKEN: ${{ secrets.SLACK_TOKEN }}
          INFLUXDB_HOST: ${{ secrets.INFLUXDB_HOST }}
          INFLUXDB_TOKEN: ${{ secrets.INFLUXDB_TOKEN }}
      - uses: actions/cache/save@v5
        if: always()
        with:
          path: .benchlog
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
