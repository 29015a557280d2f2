PYTHON ?= python3
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)
UV := .uv/$(SCRIPTS)/uv --quiet
INSTALL := $(UV) pip install --compile-bytecode --python
PINS := $(UV) pip compile --universal --upgrade --no-header --no-annotate
PEERS := benchmarks/.peers

.PHONY: setup run test models benchmarks pins

setup: .venv/.runs

run: .venv/.runs
	$(BIN)/ser models fetch || echo "Starting without the speech encoder." >&2
	$(BIN)/ser app $(ARGS)

test: .venv/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

models: .venv/.runs
	$(BIN)/python models/rebuild.py $(CORPORA) $(ARGS)

benchmarks: $(PEERS)/.made
	$(PEERS)/env/$(SCRIPTS)/python -m benchmarks $(CORPORA) $(ARGS)

pins: .venv/.made
	$(PINS) pyproject.toml --all-extras -o tests/requirements.txt
	$(PINS) pyproject.toml -c tests/requirements.txt -o requirements.txt

.uv/.made:
	$(PYTHON) -m venv .uv
	.uv/$(SCRIPTS)/python -m pip install --quiet uv
	touch $@

# uv finds the Python that .python-version names, or downloads it.
.venv/.made: .python-version | .uv/.made
	$(UV) venv --clear .venv
	touch $@

# The last step compiles the numeric kernels, so that the first page does not wait for them.
.venv/.runs: requirements.txt pyproject.toml .venv/.made
	$(INSTALL) .venv -r requirements.txt -e .
	$(BIN)/python -m compileall -q ser_core
	$(BIN)/python -m ser_core.warm_up
	touch $@

.venv/.tests: tests/requirements.txt .venv/.runs
	$(INSTALL) .venv -r tests/requirements.txt
	touch $@

# The peers stay out of .venv: openSMILE's licence bars products, and PyTorch is large.
$(PEERS)/.made: benchmarks/requirements.txt tests/requirements.txt .python-version | .uv/.made
	$(UV) venv --clear $(PEERS)/env
	$(INSTALL) $(PEERS)/env -r tests/requirements.txt -r $< -e .
	$(UV) venv --clear $(PEERS)/nkululeko
	$(INSTALL) $(PEERS)/nkululeko nkululeko==1.14.1
	touch $@
