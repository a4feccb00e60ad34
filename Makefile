# Each target does all of its own set-up, inside .venv/ and .tools/. Only installing Chromium needs root.
PYTHON ?= $(shell command -v python3.11 || command -v python3)
# A Python that pyenv compiled lacks profile-guided optimisation, and takes a third longer than conda-forge's.
# So the tests' .venv gets that one, unless PYTHON is given or micromamba is missing.
OPTIMISED := $(and $(filter file,$(origin PYTHON)),$(shell command -v micromamba),.tools/python3.11/bin/python)
BIN := $(CURDIR)/.venv/bin
# Python compiles the few modules that are used, which is far quicker than pip compiling all of PyTorch and JAX.
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
# uv is several times as quick, but does not read pip's settings. So it installs only what the tests need.
UV := $(BIN)/uv pip install --quiet
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(BIN):$(CURDIR)/.tools/bin:$(PATH)

# tinygrad's CPU backend needs clang: the system's, or else the one in Zig's wheel.
CLANG := $(if $(shell command -v clang),,.tools/bin/clang)
TEST_EXTRAS := dev,grafana,torch
ifdef CLANG
TEST_EXTRAS := $(TEST_EXTRAS),clang
endif
NEWEST ?= 3.14
OTHER := .tools/venv-$(NEWEST)
TINYGRADS := .tools/tinygrad-0.11 .tools/tinygrad-0.12 .tools/tinygrad-0.13
# An environment holds copies of these.
INSTALLED := pyproject.toml benchlog/compat/finder.py benchlog/compat/drop_in.pth benchlog/pytest_plugin/entry.py

.PHONY: test-tinygrad bench-tinygrad demo suite schema test quick check-stack dashboards screenshots fill lint bench bench-histories bench-naming bench-causes bench-changes test-newest bench-asv bench-bisect bench-suite clean

demo: .venv/examples $(CLANG)
	BENCHMARK_LOG=digits $(BIN)/python examples/digits.py
	@# Status 3: the weights cannot be downloaded, which the script has said.
	BENCHMARK_LOG=distilgpt2 $(BIN)/python examples/distilgpt2.py || test $$? = 3
	@echo
	@$(BIN)/benchlog show --last 2
	@printf '\nTo open the board, run ".venv/bin/benchlog serve" and go to http://127.0.0.1:6226/\n'

suite: .venv/examples $(CLANG)
	$(BIN)/benchlog run --config examples/benchlog.yaml

schema: .venv/examples
	$(BIN)/python -m benchlog.config.validation > docs/benchlog.schema.json

test:
	$(MAKE) -j3 debian-packages lint $(if $(TESTS),,$(OTHER)/ready) $(TINYGRADS) .tools/lockers/ready
	$(if $(CLANG),$(MAKE) $(CLANG))
	$(BIN)/python -m pytest -n 4 --dist loadgroup $(TESTS)
	$(if $(TESTS),,$(MAKE) test-newest)

# For use while editing. tests/conftest.py says which tests are quick.
quick:
	$(MAKE) -j2 lint servers
	$(BIN)/python -m pytest -n auto -m quick $(TESTS)

# The tests that depend on the interpreter, on the newest Python. NEWEST=3.12 takes another.
BY_INTERPRETER := tests/record/test_clocks.py tests/record/test_events.py tests/record/journal/test_processes.py \
	tests/probes/test_python_functions.py tests/probes/test_python_threads.py tests/probes/tinygrad/test_context.py \
	tests/pytest_plugin/test_plugin.py tests/pairs/test_naming.py tests/pairs/test_turns.py
test-newest: servers $(OTHER)/ready $(CLANG)
	$(OTHER)/bin/python -m pytest -n 3 $(BY_INTERPRETER)

# Needs micromamba unless that Python is on PATH.
$(OTHER)/ready: $(INSTALLED) | .venv/dev
	sh tests/support/install_python.sh $(NEWEST) $(OTHER)
	$(UV) --python $(OTHER) --editable '.[interpreter-tests]'
	@touch $@

# TINYGRAD names a clone of tinygrad, whose working tree takes the place of the releases.
test-tinygrad: .venv/dev $(CLANG)
	TINYGRAD_CHECKOUT="$(abspath $(TINYGRAD))" $(BIN)/python -m pytest -n 3 -k checkout tests/probes/tinygrad
	$(BIN)/python -m benchmarks.tinygrad_commits "$(TINYGRAD)" HEAD

# Needs micromamba unless docker-compose and actionlint are on PATH.
check-stack: .venv/dev servers browser .tools/grafana/check.js
	@sh tests/stack/install_tools.sh .tools
	$(BIN)/python -m pytest tests/stack/test_*.py

dashboards: .venv/examples
	$(BIN)/benchlog grafana init . --force

screenshots: .venv/dev browser $(CLANG)
	$(BIN)/python -m docs.screenshots

fill: .venv/examples $(CLANG)
	sh examples/fill_stack.sh

lint: .venv/dev .tools/bin/biome
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	.tools/bin/biome ci --error-on-warnings --colors=off

BENCHMARKS ?= overhead import_time exit_time long_run delivery overview_queries verdicts check_scale real_alarms kernel_table board live tails time_command against confirm identical inner_loop ab turns sequential_test bulk profiling counting pytest_plugin pytorch callbacks devices
bench: .venv/dev servers browser $(CLANG)
	@status=0; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || status=1; done; exit $$status

# HISTORIES names github-action-benchmark data.js files to plant slowdowns in.
bench-histories: .venv/dev
	$(BIN)/python -m benchmarks.real_histories $(HISTORIES)

# PACKAGING names a clone of pypa/packaging.
bench-naming: .venv/dev
	$(BIN)/python -m benchmarks.naming "$(PACKAGING)" .tools/libraries

bench-causes: .venv/dev $(OTHER)/ready
	$(PIP) cython
	$(OTHER)/bin/pip install --quiet cython
	$(BIN)/python -m benchmarks.causes .tools/libraries; $(OTHER)/bin/python -m benchmarks.causes .tools/libraries functions

# TINYGRAD names a clone of tinygrad, checked out at a9069c177a.
bench-tinygrad: .venv/dev $(CLANG)
	$(BIN)/python -m benchmarks.tinygrad_commits "$(TINYGRAD)"
	$(BIN)/python -m benchmarks.tinygrad_slowdowns "$(TINYGRAD)"

# PROJECT names a clone of a project with a pytest suite. benchmarks/whole_suite.py says what OPTIONS takes.
bench-suite: .venv/dev
	$(BIN)/python -m benchmarks.whole_suite "$(PROJECT)" $(OPTIONS)

# PACKAGING names a clone of pypa/packaging.
bench-asv: .venv/dev
	$(BIN)/python -m benchmarks.asv_suites "$(PACKAGING)" $(BIN)/asv

bench-bisect: .venv/dev .tools/peers
	$(BIN)/python -m benchmarks.bisecting

# The peers pin their own dependencies.
bench-changes: .tools/peers
	.tools/peers/bin/python -m benchmarks.change_points $(HISTORIES)

.tools/peers:
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet --disable-pip-version-check apache-otava asv ruptures matplotlib

clean:
	rm -rf .venv .tools

.venv/bin/python:
	$(PYTHON) -m venv .venv

.tools/python3.11/bin/python:
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/python3.11 --channel conda-forge python=3.11

.venv/examples: $(INSTALLED) | .venv/bin/python
	$(PIP) --editable '.[examples]'
	@touch $@

.venv/dev: $(INSTALLED) | $(OPTIMISED)
	test -e $(BIN)/python || $(or $(OPTIMISED),$(PYTHON)) -m venv .venv
	@# pip's settings may name a CPU build of PyTorch, which is gigabytes smaller than PyPI's.
	$(PIP) --no-deps uv '$(shell grep -o 'torch==[0-9.]*' pyproject.toml)'
	@# In two steps, since the second has urllib3-future, which overwrites the files of urllib3.
	$(UV) --python .venv --editable '.[examples]'
	$(UV) --python .venv --editable '.[$(TEST_EXTRAS)]'
	@# This hook of a dependency does its work at Python's first start, and would double the time of each later one.
	$(BIN)/python -c pass && rm -f .venv/lib/*/site-packages/urllib3_future.pth
	@touch .venv/examples $@

.tools/bin/clang: | .venv/examples
	$(BIN)/python -c 'import ziglang' 2>/dev/null || $(PIP) --editable '.[clang]'
	@mkdir -p $(@D)
	printf '#!/bin/sh\nexec "%s" clang "$$@"\n' "$$($(BIN)/python -c 'import ziglang; print(ziglang.__path__[0])')/zig" > $@
	@chmod +x $@

.tools/tinygrad-%: | .venv/dev
	$(UV) --python .venv --no-deps --target $@ 'tinygrad==$*.*'

# The tools whose lock files the tests make. Each has an environment of its own.
.tools/lockers/ready: export UV_TOOL_DIR := $(CURDIR)/.tools/lockers
.tools/lockers/ready: export UV_TOOL_BIN_DIR := $(CURDIR)/.tools/bin
.tools/lockers/ready: | .venv/dev
	$(BIN)/uv tool install --quiet 'pdm[locked]'
	$(BIN)/uv tool install --quiet pipenv
	$(BIN)/uv tool install --quiet poetry --with poetry-plugin-export
	@touch $@

.tools/grafana/check.js: tests/stack/package.json tests/stack/render.js
	mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && npm install --silent --prefer-offline --no-audit --no-fund && npm run --silent bundle

.tools/bin/biome:
	npm install --silent --prefix .tools/biome --no-audit --no-fund @biomejs/biome@2.6
	@mkdir -p $(@D) && ln -sf ../biome/node_modules/.bin/biome $@

.PHONY: debian-packages servers browser
# One after the other, since `apt-get update` may delete what another apt-get is downloading.
debian-packages: servers
	$(MAKE) browser

browser:
	@sh tests/support/install_browser.sh

servers:
	@sh tests/support/install_servers.sh .tools
