# Every target sets up what it needs in .venv/. See docs/install.md.
PYTHON ?= python3
BIN := .venv/bin
REAL := c_elegans_egg_xa.csv caulobacter_growth_events.csv bacterium_1.csv bacterium_2.csv

# Goals run in the order given, even under -j. cellgrow spreads its own work over the cores.
.NOTPARALLEL:
.PHONY: help setup dev sample diagnose report data test lint bench

help:
	@echo 'make sample     fit the configs in configs/, into results/'
	@echo 'make diagnose   check that the fits converged'
	@echo 'make report     write results/report.html'
	@echo 'make data       download the real data, which make sample then fits too (FROM=dir copies it)'
	@echo 'make setup      only install, into .venv/ (EXTRAS=dask for a cluster)'
	@echo 'make test, make lint, make bench'

setup:
	@"$(PYTHON)" scripts/bootstrap.py $(EXTRAS)

dev:
	@"$(PYTHON)" scripts/bootstrap.py dev dask

sample: setup
	@real='configs/real/*.toml'; for file in $(REAL); do [ -f data/real/$$file ] || real=; done; \
	$(BIN)/cellgrow sample configs/*.toml $$real $(ARGS)

diagnose: setup
	@$(BIN)/cellgrow diagnose results/*.nc $(ARGS)

report: setup
	@$(BIN)/cellgrow report results/*.nc --out results/report.html $(ARGS)

data: setup
	@$(BIN)/python -m cellgrow.download data/real "$$FROM"

test: dev
	$(BIN)/python -m pytest $(ARGS)

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: setup
	$(BIN)/python benchmarks/run.py $(ARGS)
