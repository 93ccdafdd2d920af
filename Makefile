VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install quickstart test test-slow test-cluster lint bench

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt .python-version
	test -x $(BIN)/python$(VERSION) || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

quickstart: $(INSTALLED)
	$(BIN)/explore run examples/quickstart.yaml --out results/quickstart

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# Learning results over many seeds, and the full fault test.
test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

# Needs root on Linux, to make network namespaces.
test-cluster: $(INSTALLED)
	tests/cluster/run

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# One topic: make bench TOPICS=ppo
TOPICS ?= ppo bonuses sweep callback report driver
bench: $(INSTALLED)
	set -e; for topic in $(TOPICS); do $(BIN)/python -m benchmarks.$$topic; done
