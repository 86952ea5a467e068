PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
HOST ?= 127.0.0.1
PORT ?= 8000
EXTRAS ?= postgres

# Make must not expand a `$` in the folder's name, nor the shell anything in it.
unexport PHOTOS
export FOLDER := $(value PHOTOS)

.PHONY: run test lint

run: $(VENV)/.installed-$(EXTRAS)
	$(BIN)/likelens download
	exec $(BIN)/likelens serve --host $(HOST) --port $(PORT) $${FOLDER:+-- "$$FOLDER"}

test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONHASHSEED=0 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
