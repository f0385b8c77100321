# The first Python that TensorFlow and gensim have wheels for. Name another with PYTHON=.
SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11 python; do \
	$$python -c '$(SUPPORTED)' 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
METADATA := requirements.txt setup.cfg pyproject.toml
# Empty files that mark what is installed: the package alone, or with every extra and tool.
PACKAGE := .venv/installed-package
EVERYTHING := .venv/installed
JAVASCRIPT_TOOLS := node_modules/.package-lock.json

.PHONY: demo test lint install requirements

demo: $(PACKAGE)
	$(BIN)/crepe-kim train data/example.csv --out runs/demo --test-fraction 0.2 --overwrite
	$(BIN)/crepe-kim predict runs/demo \
		--input "I was charged twice for one order" \
		--input "The courier left my parcel at the wrong house"
	$(BIN)/crepe-kim export runs/demo serving/demo --overwrite

test: $(EVERYTHING)
	@command -v node >/dev/null || echo "Node is missing, so the tests of JavaScript are skipped."
	@command -v chromium >/dev/null && test -d node_modules || \
		echo "The test in a browser is skipped. It needs Chromium, and npm ci."
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(EVERYTHING) $(JAVASCRIPT_TOOLS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy
	npm run --silent lint

install: $(EVERYTHING)

$(BIN)/uv:
	$(if $(PYTHON),,$(error Python 3.11 to 3.13 was not found; name one with PYTHON=))
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv==0.13.15

$(PACKAGE): $(METADATA) | $(BIN)/uv
	$(INSTALL) --constraint requirements.txt -e .
	touch $@

$(EVERYTHING): $(METADATA) | $(BIN)/uv
	$(INSTALL) -r requirements.txt -e .
	touch $@ $(PACKAGE)

$(JAVASCRIPT_TOOLS): package-lock.json
	npm ci --no-audit --no-fund

# After a change to setup.cfg. It keeps the pins that still fit.
requirements: | $(BIN)/uv
	$(BIN)/uv pip compile setup.cfg --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet -o requirements.txt
