PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALLED := $(VENV)/.installed

# The stages in dvc.yaml call `rbflow`, so it must be on the PATH.
ACTIVATE := export PATH="$$(cd "$(BIN)" && pwd):$$PATH" &&

.PHONY: run test lint format env

run: env  ## Run the pipeline on the data named in params.yaml.
	$(ACTIVATE) dvc repro

test: env  ## Run the tests, on all cores.
	$(ACTIVATE) pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

lint: env  ## Check style and types.
	$(ACTIVATE) ruff check
	$(ACTIVATE) ruff format --check
	$(ACTIVATE) mypy

format: env
	$(ACTIVATE) ruff check --fix
	$(ACTIVATE) ruff format

env: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv "$(VENV)"
	$(ACTIVATE) python -m pip install --editable ".[dev]"
	touch "$@"
