PYTHON ?= python3
VIDEOS ?= examples
QUERY ?= a red ball bouncing
# Passed on as typed, so that quotes and dollar signs in them stay text.
export DEMO_VIDEOS := $(value VIDEOS)
export DEMO_QUERY := $(value QUERY)
unexport VIDEOS QUERY

.PHONY: setup demo test lint constraints

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	@.venv/bin/reelseek search --library .demo --in "$$DEMO_VIDEOS" --top-k 5 -- "$$DEMO_QUERY"

test: setup
	.venv/bin/pytest

lint: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

# Pins what .venv holds now. A local suffix such as +cpu is dropped, so that each platform takes its own build.
constraints:
	.venv/bin/pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt
