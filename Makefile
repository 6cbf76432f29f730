PYTHON ?= python3

.PHONY: install demo test test-infra test-installed test-oldest lint docs peers bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev,dashboard,pretrained,ray,team]'
	.venv/bin/python -m compileall -q src pipelines
	touch $@

demo: install
	test -d demo || .venv/bin/tkcast init demo --sample
	cd demo && ../.venv/bin/tkcast run --quick && ../.venv/bin/tkcast forecast --out forecast.csv --plot forecast.png
	@echo
	@echo "The workspace is demo/. Tomorrow's forecast is demo/forecast.csv, and the report is demo/reports/report.html."
	@echo "To type the commands above: source .venv/bin/activate && cd demo"

test: install
	.venv/bin/pytest --numprocesses 2 --dist loadgroup

# Needs PostgreSQL's programs, weed (seaweedfs), docker-compose, curl and wget on the PATH.
test-infra: install
	.venv/bin/pytest -m infra --exitfirst --verbose

# Builds a wheel, and installs it into a new environment. With FROM=git, installs the last commit by its URL instead.
test-installed: install
	export TKCAST_INSTALLED="$$(mktemp -d)" && trap 'rm -r "$$TKCAST_INSTALLED"' EXIT && \
	.ci/install $(or $(FROM),wheel) "$$TKCAST_INSTALLED" && .venv/bin/pytest tests/installed

# The tests, with each dependency at the lowest release that pyproject.toml admits.
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	$(PYTHON) .ci/oldest.py > .venv-oldest/constraints.txt
	.venv-oldest/bin/pip install --quiet --constraint .venv-oldest/constraints.txt --editable '.[dev,dashboard,pretrained,ray,team]'
	.venv-oldest/bin/pytest --numprocesses 2 --dist loadgroup

docs: install
	.venv/bin/python docs/configuration.py

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

peers:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --disable-pip-version-check --requirement benchmarks/peers/requirements.txt

bench: install
	.venv/bin/python -m benchmarks.run $(SUITES)
