PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint .ci/constraints.txt

.PHONY: demo test lint docs wheel benchmark

demo: .venv/.installed
	$(BIN)/qtwin demo

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/sphinx-build --quiet --fail-on-warning docs docs/_build

# The built wheel, with no extras, outside the checkout.
wheel:
	set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; \
	$(PYTHON) -m venv "$$folder"; \
	"$$folder/bin/pip" install --quiet --no-compile --constraint .ci/constraints.txt .; \
	cd "$$folder"; bin/qtwin demo twin --cases 100; bin/qtwin demo scan --steps 20

benchmark: .venv/.peers
	set -e; for name in quantum_layer orthogonal hardware twin scan; do \
	OMP_NUM_THREADS=1 taskset -c 0 $(BIN)/python -m tests.benchmarks.$$name; done

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/.dev .venv/.peers: .venv/.installed
	$(PIP) --editable ".[$(subst .venv/.,,$@)]"
	touch $@
