PYTHON ?= python3
PORT ?= 8000
UV ?= .tools/uv
# The tests that need quilt, Nix, Podman, Docker, PostgreSQL, Chromium or root are left out; `make test MARKS=` runs them too.
MARKS ?= not debian and not nix and not oci and not postgres and not browser and not root
# The engines, which need no store.
QUICK := tests/conditions tests/diff tests/rebase tests/packaging/formats tests/capture tests/test_links.py

# Without cached bytecode, every start of the command compiles its libraries anew.
unexport PYTHONDONTWRITEBYTECODE

BIN := .venv/bin
SYNC := $(UV) sync --frozen --quiet --system-certs --python $(PYTHON)
FETCHED := $(filter .tools/uv,$(UV))

.PHONY: install run test quick bench lint dev

install: $(FETCHED)
	$(SYNC) --no-dev --inexact

run: install
	$(BIN)/patchhub serve --port $(PORT) --sync patches --nightly

test: dev
	PATH="$(CURDIR)/$(BIN):$(CURDIR)/.tools:$$PATH" $(BIN)/pytest -n 4 --dist worksteal -m "$(MARKS)"

quick: dev
	PATH="$(CURDIR)/$(BIN):$(CURDIR)/.tools:$$PATH" $(BIN)/pytest -n 2 --dist worksteal -m "$(MARKS) and not downloads" $(QUICK)

bench: dev
	$(BIN)/python -m benchmarks $(ONLY)

lint: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

dev: $(FETCHED)
	$(SYNC)

.tools/uv:
	$(PYTHON) tools/get_uv.py $@
