PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VIDEOS ?= examples
QUERY ?= a red ball bouncing
# Passed on as typed, so that quotes and dollar signs in them stay text.
export DEMO_VIDEOS := $(value VIDEOS)
export DEMO_QUERY := $(value QUERY)
export STACK_RUN := $(value RUN)
unexport VIDEOS QUERY RUN

IS_RIGHT_PYTHON := -c 'import sys; sys.exit(not sys.version.startswith("$(PYTHON_VERSION)."))' 2>/dev/null
define NO_PYTHON
Reelseek needs Python $(PYTHON_VERSION), and `$(PYTHON)` is missing or is another version.
Install it beside your own, with `uv python install $(PYTHON_VERSION)`, `pyenv install $(PYTHON_VERSION)`, \
`brew install python@$(PYTHON_VERSION)` or from python.org.
If it is not on PATH, name it: make $(MAKECMDGOALS) PYTHON=/path/to/python$(PYTHON_VERSION)
endef
export NO_PYTHON
REQUIRE_PYTHON = "$(PYTHON)" $(IS_RIGHT_PYTHON) || { echo "$$NO_PYTHON" >&2; exit 2; }

.PHONY: setup browser demo test stack test-stack test-install lint constraints

setup: .venv/installed

# An environment that another Python made is replaced.
.venv/installed: pyproject.toml constraints.txt .python-version
	@{ test -x .venv/bin/pip && .venv/bin/python $(IS_RIGHT_PYTHON); } || { \
		$(REQUIRE_PYTHON); "$(PYTHON)" -m venv --clear .venv; }
	@echo "Installing Reelseek and its libraries into .venv. This takes a few minutes the first time." >&2
	@.venv/bin/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

demo: setup
	@.venv/bin/reelseek search --library .demo --in "$$DEMO_VIDEOS" --top-k 5 -- "$$DEMO_QUERY"

test: setup browser
	.venv/bin/pytest

# The page's tests use a Chromium that is on PATH, or else Playwright's own. Root on Debian installs Debian's.
browser: setup
	@command -v chromium || command -v chromium-browser || command -v google-chrome || { \
		test "$$(id -u)" = 0 && grep -qsx ID=debian /etc/os-release && apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium; } || .venv/bin/playwright install chromium

# Runs a command beside real Triton, Milvus and PostgreSQL: make stack RUN='.venv/bin/reelseek doctor'
stack: setup
	@test -n "$$STACK_RUN" || { echo "Name a command, as in: make stack RUN='.venv/bin/reelseek doctor'" >&2; exit 2; }
	@exec .venv/bin/python -m stack -- sh -c "$$STACK_RUN"

# The tests have no network, so the voice that they speak with and their speech model are fetched first.
test-stack: setup
	.venv/bin/python -c 'from examples.studio import spoken; spoken("ready")'
	REELSEEK_SPEECH_MODEL=openai/whisper-tiny .venv/bin/python -m stack --no-start -- .venv/bin/pytest -m stack

# What a user's plain install gets: the wheel, with the newest libraries that it allows, away from this checkout.
test-install:
	@$(REQUIRE_PYTHON)
	@PYTHON="$(PYTHON)" .ci/plain-install

lint: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/mypy --python-version 3.12 inference
	.venv/bin/lint-imports

# Pins what .venv holds now. A local suffix such as +cpu is dropped, so that each platform takes its own build.
constraints:
	.venv/bin/pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt
