PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-gpu test-install bench lint install

demo: install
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

bench: install
	$(BIN)/python benchmarks/methods.py
	$(BIN)/python benchmarks/ablations.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
