PYTHON ?= python3
VIDEOS ?= examples
QUERY ?= a red ball bouncing
# Passed on as typed, so that quotes and dollar signs in them stay text.
export DEMO_VIDEOS := $(value VIDEOS)
export DEMO_QUERY := $(value QUERY)
export STACK_RUN := $(value RUN)
unexport VIDEOS QUERY RUN

.PHONY: setup browser demo test stack test-stack lint constraints

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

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

lint: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

# Pins what .venv holds now. A local suffix such as +cpu is dropped, so that each platform takes its own build.
constraints:
	.venv/bin/pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt
