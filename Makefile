PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: run test ui bench gpu

run: .venv/installed .git
	@.venv/bin/dbn check
	.venv/bin/dvc repro
	@.venv/bin/dbn summary

test: .venv/installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/pytest -n 2 --dist loadfile

ui: .venv/installed
	@.venv/bin/dbn ui

bench: .venv/installed
	.venv/bin/python -m pip install --quiet --constraint constraints.txt --editable ".[bench]"
	.venv/bin/python benchmarks/updates.py
	.venv/bin/python benchmarks/race.py
	.venv/bin/python benchmarks/precision.py
	.venv/bin/python benchmarks/finetuning.py
	.venv/bin/python benchmarks/reading.py
	.venv/bin/python benchmarks/stages.py

gpu: .venv/installed
	.venv/bin/python benchmarks/gpu.py
	.venv/bin/pytest -m gpu

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

# DVC refuses to run outside a repository, as in a downloaded archive.
.git:
	git init --quiet
