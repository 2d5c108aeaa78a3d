PYTHON ?= python3
BIN := .venv/bin
RUNNABLE := .venv/runnable
INSTALLED := .venv/installed
PEERS := .venv/peers
CLASPY := .venv/claspy/installed

.PHONY: demo test lint bench accuracy pin

demo: $(RUNNABLE)
	$(BIN)/sohmm demo

# Kernels are compiled first, or each worker and each server would compile its own.
test: $(INSTALLED)
	$(BIN)/python -c 'from sohmm.filters.warm_up import *; warm_up(); warm_up_tools()'
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# mypy needs the installed shape of the package, which three links give it.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed/sohmm
	cd build/typed/sohmm && ln -s ../../../sohmm/__init__.py ../../../filters ../../../service .
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../mypy -p sohmm

bench: $(PEERS) $(CLASPY)
	$(BIN)/python -m benchmarks $(ARGS)

accuracy: $(PEERS)
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

pin: $(PEERS)
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(RUNNABLE): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(INSTALLED): $(RUNNABLE)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(PEERS): $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	touch $@

# This peer needs an older numba and NumPy than sohmm.
$(CLASPY): | $(RUNNABLE)
	$(PYTHON) -m venv .venv/claspy
	.venv/claspy/bin/pip install --quiet claspy==0.2.8
	touch $@
