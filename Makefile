PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
INSTALL = .venv/bin/python -m pip install --constraint constraints.txt
ifeq ($(TORCH),cpu)
INSTALL += --extra-index-url https://download.pytorch.org/whl/cpu
endif

.PHONY: run test ui docs bench gpu release

# DVC's experiments need these two files in git, so git is told to overlook changes to empty ones.
run: .venv/installed .git
	@git update-index --assume-unchanged dvc.lock reports/comparison.json 2>/dev/null || true
	@.venv/bin/dbn check
	.venv/bin/dvc repro
	@.venv/bin/dbn summary

test: .venv/dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/mkdocs build --strict --quiet
	.venv/bin/pytest -n 2 --dist loadfile

ui: .venv/installed
	@.venv/bin/dbn ui

docs: .venv/dev
	.venv/bin/mkdocs serve

bench: .venv/installed
	$(INSTALL) --quiet --editable ".[bench]"
	.venv/bin/python benchmarks/updates.py
	.venv/bin/python benchmarks/stages.py
	.venv/bin/python benchmarks/finetuning.py
	.venv/bin/python benchmarks/race.py
	.venv/bin/python benchmarks/precision.py
	.venv/bin/python benchmarks/reading.py

gpu: .venv/dev
	.venv/bin/python benchmarks/gpu.py
	.venv/bin/pytest -m gpu

release: .venv/dev
	.venv/bin/pytest -n 2 -m release

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/dev: .venv/installed
	$(INSTALL) --editable ".[dev]"
	touch $@

# DVC refuses to run outside a repository, as in a downloaded archive.
.git:
	git init --quiet
