PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench screenshots

run: .venv/with-local
	@$(BIN)/tui-agent $(ARGS)

test: .venv/with-dev
	$(BIN)/pytest -n auto $(ARGS)

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-dev
	$(BIN)/python -m tests.bench $(ARGS)

screenshots: .venv/with-dev
	$(BIN)/python -m tests.screenshots

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# Where the embedded model's wheel does not exist, everything else still works.
.venv/with-local: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --only-binary xllamacpp --editable '.[local]' || $(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/with-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@
