# Each target sets up what it needs in .venv. To use an interpreter that already has the
# dependencies, and so need no network, name it: make test PYTHON=python3

ifeq ($(origin PYTHON),undefined)
PYTHON := .venv/bin/python
installed = .venv/installed-$(1)
endif

.PHONY: bench demo test lint
.PRECIOUS: .venv/installed-%

bench: $(call installed,base)
	$(PYTHON) -m lookback run --quick $(ARGS)

demo: $(call installed,base)
	$(PYTHON) -m lookback report --sample --open $(ARGS)

test: $(call installed,test)
	@# For the processes that tests start, in case Python is told to keep no bytecode.
	@$(PYTHON) -m compileall -q benchmarks lookback primitives pytest_lookback reports
	$(PYTHON) -m pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(call installed,lint)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

.venv/bin/pip:
	@python3 -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Lookback needs Python 3.11 or newer as python3")'
	python3 -m venv .venv

.venv/installed-%: pyproject.toml | .venv/bin/pip
	@echo "Installing into .venv; this takes a minute or two the first time."
	@PIP_QUIET=1 .venv/bin/python benchmarks/harness/install.py . $(filter-out base,$*)
	@touch $@
