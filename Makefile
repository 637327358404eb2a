PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint .ci/constraints.txt

.PHONY: demo test lint

demo: .venv/.installed
	$(BIN)/qtwin demo

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/.dev .venv/.peers: .venv/.installed
	$(PIP) --editable ".[$(subst .venv/.,,$@)]"
	touch $@
