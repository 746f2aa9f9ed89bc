# Each target first creates the environment that it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test lint lowest bench-setup

demo: .venv/has-oddrow
	$(BIN)/oddrow demo

test: .venv/has-test
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The lowest declared versions, with no extra but ONNX, in an environment of their own.
lowest: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct '.[onnx]'
	.venv/lowest/bin/python .ci/lowest.py
	cd .venv/lowest && bin/oddrow demo >/dev/null

bench-setup: .venv/has-test .venv/has-bench

.venv/has-oddrow: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "oddrow needs Python 3.11 or newer: make PYTHON=...")'
	$(PYTHON) -m venv .venv
