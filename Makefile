PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint proto bench

demo: .venv/installed
	$(BIN)/fedss demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto -ra

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python tools/generate_proto.py --check

proto: .venv/installed-dev
	$(BIN)/python tools/generate_proto.py

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch .venv/installed $@
