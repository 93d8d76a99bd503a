# Each target sets up what it needs in .venv. With another interpreter: make test PYTHON=python3.12
# Without make, as is usual on Windows, see docs/install.md.
PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo label test gpu lint lint-page

demo: .venv/has-fewclick
	$(BIN)/fewclick demo

label: .venv/has-fewclick
	$(BIN)/fewclick label

# The page's tests need Chromium or Chrome, on the PATH or named by FEWCLICK_BROWSER. Without one they are skipped.
test: .venv/has-dev
	$(BIN)/python -X warn_default_encoding -m pytest -q -rs

gpu: .venv/has-dev
	$(BIN)/python benchmarks/gpu.py

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

# Needs Node.js. `npm run format` mends what it can.
lint-page: node_modules/.package-lock.json
	npm run --silent lint

node_modules/.package-lock.json: package-lock.json
	npm ci

.venv/has-fewclick: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/has-dev: .venv/has-fewclick
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
