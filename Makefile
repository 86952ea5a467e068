# Without PYTHON, install.sh looks for a suitable interpreter.
PYTHON ?=
VENV ?= .venv
BIN := $(VENV)/bin
HOST ?= 127.0.0.1
PORT ?= 8000
# Extras besides postgres and parquet.
EXTRAS ?=
INSTALL := sh install.sh "$(VENV)"

# Make must not expand a `$` in the folder's name, nor the shell anything in it.
unexport PHOTOS
export FOLDER := $(value PHOTOS)

.PHONY: run test lint docs dev

# zsh and sh pass the `~` of PHOTOS=~/Pictures on unexpanded.
run:
	@$(INSTALL) "postgres,parquet$(EXTRAS:%=,%)" $(PYTHON)
	$(BIN)/likelens download --collection default
	@case "$$FOLDER" in "~" | "~/"*) FOLDER="$$HOME$${FOLDER#?}" ;; esac; \
	exec $(BIN)/likelens serve --host $(HOST) --port $(PORT) $${FOLDER:+-- "$$FOLDER"}

test: dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONHASHSEED=0 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: dev node_modules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npm run --silent lint

# The web page's type checker and linter. package.json pins both.
node_modules: package.json
	@command -v npm >/dev/null || { echo "Checking the web page needs Node.js 20 or later, with npm."; exit 1; }
	npm install --no-package-lock --no-audit --no-fund --ignore-scripts
	@touch $@

docs: dev
	$(BIN)/python docs/generate.py

dev:
	@$(INSTALL) dev $(PYTHON)
