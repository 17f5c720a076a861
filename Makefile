PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-gpu test-install test-oldest bench lint install

demo: .venv/.base
	$(BIN)/kinetwin demo --overwrite

# With two processes on two cores, PyTorch's own threads would only spin.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile

test-slow: install
	$(BIN)/pytest -q -m slow

test-gpu: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[cuda]'
	$(BIN)/pytest -q -m gpu

test-install: install
	$(BIN)/pytest -q -m install

# Each dependency at the lower bound that pyproject.toml gives it.
test-oldest: install
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/oldest
	$(BIN)/uv pip install --quiet --python build/oldest --resolution lowest-direct --only-binary :all: --requirement pyproject.toml
	$(BIN)/uv pip install --quiet --python build/oldest --editable . pytest hypothesis
	build/oldest/bin/pytest -q $(addprefix tests/test_,bad_input.py captures.py dialects.py formats.py movies.py privacy.py)

bench: install
	$(BIN)/python benchmarks/methods.py
	$(BIN)/python benchmarks/ablations.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/.dev

.venv/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
