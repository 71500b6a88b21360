# Every target does its own set-up, in .venv. It takes only Python 3.11 or later, gcc and make.
PYTHON ?= python3
BIN := .venv/bin

OLDEST_DASK := 2024.1.0

.PHONY: build demo test test-all lint bench clean

# Under PYTHONDONTWRITEBYTECODE, each of the tests' commands would compile the packages afresh.
build: .venv/installed
	$(MAKE) -s -j4 -C runtime
	$(BIN)/python -m compileall -q envfuzz rewriter

.venv/installed: pyproject.toml setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@

demo: build
	rm -rf build/demo && mkdir -p build/demo
	$(CC) -O1 -g examples/demo/inventory.c -o build/demo/inventory
	$(BIN)/env-fuzz record -o build/demo/out -- build/demo/inventory examples/demo/stock.txt
	$(BIN)/env-fuzz fuzz -o build/demo/out --stop-on-crash --max-time 60; test $$? = 1
	set -- build/demo/out/crash/*.patch; \
	    $(BIN)/env-fuzz replay -o build/demo/out --log 2 "$$1"; test $$? -gt 128

test: build
	$(BIN)/python -m pytest -q -n 3 -m 'not sweep'

# .venv has the newest Dask. The oldest that pyproject.toml allows goes in front of it.
test-all: build build/dask-$(OLDEST_DASK)
	$(BIN)/python -c 'from bench import release; release.download()'
	$(BIN)/python -m pytest -q -n 2
	PYTHONPATH=$(CURDIR)/build/dask-$(OLDEST_DASK) $(BIN)/python -m pytest -q -n 2 -k cluster

build/dask-%: .venv/installed
	$(BIN)/python -m pip install -q --upgrade --target $@ 'distributed==$*'

lint: build
	$(BIN)/lint-imports --no-cache
	$(BIN)/python .ci/check_includes.py
	$(BIN)/python .ci/syscall_table.py --check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	git ls-files -z '*.c' '*.h' | xargs -0 $(BIN)/clang-format --dry-run -Werror
	$(MAKE) -s -j4 -C runtime WERROR=-Werror OBJECTS=../build/strict OUT=../build/strict/native

bench: build
	$(BIN)/python -m bench

clean:
	rm -rf build envfuzz/_native .venv
