PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/run
	$(BIN)/python examples/formulas.py
	$(BIN)/umccm compare --methods umccm,umccm-prototypes,none,rus,smote,balanced-forest

test: .venv/test
	$(BIN)/pytest -q -n 2

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/docs
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test .venv/docs: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$(@F)]"
	touch $@
