PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo install test test-all lint benchmark versions

demo: $(INSTALLED)
	$(BIN)/snakemake --cores all

install: $(INSTALLED)

test: lint
	$(BIN)/pytest -m "not slow"

test-all: lint
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks

# Before a release. SAME names the changed steps that give the same results (docs/extending.md).
versions: $(INSTALLED)
	$(BIN)/python -m secondsight.workflow.versions $(SAME)

$(INSTALLED): pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt --editable ".[dev,slurm]"
	touch $@
