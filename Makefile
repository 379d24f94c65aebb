PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: install repro test types unit-tests test-slow bench

install: .venv/installed | .git

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mrid needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# DVC needs a repository with a commit, and a source download has none.
.git: | .venv/installed
	.venv/bin/python -c 'from pathlib import Path; from mrid.project.repository import start_repository; start_repository(Path())'

repro: install
	@.venv/bin/python -c 'from mrid.project.repository import mend_locks; mend_locks()'
	.venv/bin/dvc repro
	@cat reports/metrics.json

test: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	$(MAKE) --jobs=2 --keep-going types unit-tests

types:
	.venv/bin/mypy

unit-tests:
	.venv/bin/pytest --numprocesses=2 --dist=loadgroup

test-slow: install
	.venv/bin/pytest -m slow

# make bench ONLY="generation rg_step" reruns some and keeps the other figures.
bench: install
	.venv/bin/python -m benchmarks $(ONLY)
