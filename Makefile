PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# The install compiles nothing, so without bytecode every new process would compile torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-all lint docs package

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile -c constraints.txt -e ".[dev]"
	touch $@

# The demo needs none of the extras that the tests bring in.
$(BIN)/shapegym:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e .

demo: $(BIN)/shapegym
	$(BIN)/shapegym compare shapegym/DoorKey-8x8-v0 --reward sparse --reward potential \
		--reward naive --seeds 3 --out runs/demo

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not slow"

# Also the longest tests, most of which train or search.
test-all: lint
	$(BIN)/pytest -q -n 2 --dist worksteal

docs: $(INSTALLED)
	$(BIN)/python docs/build_site.py

package: $(INSTALLED)
	$(BIN)/python .ci/check_package.py
