PYTHON ?= python3
VENV ?= .venv
BENCHMARKS ?= quantum_layer machine_learning noise orthogonal hardware mitigation wide_layers \
	twin intervals faults decks live live_page scan measuring volumes sweep
BIN := $(VENV)/bin
INSTALL := pip install --quiet --constraint $(CURDIR)/.ci/constraints.txt
PYTEST := pytest --numprocesses=2 --dist=loadfile
IN_NEW_VENV := set -e; new=$$(mktemp -d); trap 'rm -rf "$$new"' EXIT; $(PYTHON) -m venv "$$new"

.PHONY: demo test lint docs wheel lowest benchmark pretrained

demo: $(VENV)/.installed
	$(BIN)/qtwin demo

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/$(PYTEST)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	$(BIN)/sphinx-build --quiet --fail-on-warning docs docs/_build

# The built wheel with no extras, and then the last commit by its git URL, outside the checkout.
wheel:
	$(IN_NEW_VENV); cd "$$new"; \
	bin/pip wheel --quiet --no-deps "$(CURDIR)"; \
	bin/$(INSTALL) --no-compile qiskit_qtwin-*.whl; \
	bin/qtwin demo twin --cases 100; bin/qtwin demo scan --steps 20; \
	bin/$(INSTALL) --force-reinstall --no-deps "git+file://$(CURDIR)"; \
	bin/qtwin demo scan --steps 20

# The tests, on the oldest release of each dependency that pyproject.toml allows.
lowest:
	$(IN_NEW_VENV); . "$$new/bin/activate"; pip install --quiet uv; \
	uv pip install --quiet --resolution lowest-direct --editable ".[all]"; \
	uv pip install --quiet --editable ".[dev]"; \
	OMP_NUM_THREADS=1 $(PYTEST)

benchmark: $(VENV)/.peers
	set -e; for name in $(BENCHMARKS); do \
	OMP_NUM_THREADS=1 RAYON_NUM_THREADS=1 taskset -c 0 $(BIN)/python -m tests.benchmarks.$$name; done

# Trains the detector that comes with the package anew, on simulated parts.
pretrained: $(VENV)/.installed
	OMP_NUM_THREADS=1 $(BIN)/python -m qiskit_qtwin.anomaly.pretraining

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/$(INSTALL) --editable .
	touch $@

$(VENV)/.dev $(VENV)/.peers: $(VENV)/.installed
	$(BIN)/$(INSTALL) --editable ".[$(subst $(VENV)/.,,$@)]"
	touch $@
