PYTHON ?= python3
BIN = .venv/bin
# In the order of the folders, so that the long browser tests start first and no core idles at the end.
PYTEST = OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo quick test lint

demo: .venv/.installed
	$(BIN)/casecast demo

quick: .venv/.installed-dev
	$(PYTEST) -m "not slow and not browser"

test: .venv/.installed-dev tests/oidc/node_modules tests/axe/node_modules
	$(PYTEST)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

tests/%/node_modules: tests/%/package-lock.json
	npm ci --prefix tests/$* --no-audit --no-fund
