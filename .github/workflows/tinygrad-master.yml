name: tinygrad-master
on:
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/checkout@v6
        with:
          repository: tinygrad/tinygrad
          path: .tools/tinygrad-master
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make test-tinygrad TINYGRAD=.tools/tinygrad-master
