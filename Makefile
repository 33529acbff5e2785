# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint notebooks soak benchmark api

demo: .venv/has-base
	$(BIN)/sparsecert demo

test: .venv/has-test
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Executed copies go to build/notebooks. To refresh the committed outputs, give OUTPUT=notebooks.
OUTPUT ?= build/notebooks
notebooks: .venv/has-notebooks
	PATH="$(CURDIR)/$(BIN):$$PATH" OMP_NUM_THREADS=1 TQDM_DISABLE=1 jupyter nbconvert --to notebook --execute \
		--ExecutePreprocessor.record_timing=False --output-dir $(OUTPUT) notebooks/*.ipynb

soak: .venv/has-test
	OMP_NUM_THREADS=1 $(BIN)/python tests/soak.py $(PROBLEMS)

benchmark: .venv/has-benchmark .venv-adelie/has-adelie
	$(BIN)/python benchmarks/run.py $(SECTIONS)

api: .venv/has-base
	$(BIN)/python docs/make_api.py > docs/api.md

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

# adelie pins an old NumPy, so it gets an environment of its own.
.venv-adelie/has-adelie:
	$(PYTHON) -m venv .venv-adelie
	.venv-adelie/bin/python -m pip install --quiet adelie
	touch $@
