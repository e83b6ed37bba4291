PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-processes lint docs reproduce

demo: .venv/.ready
	$(BIN)/python tools/train.py configs/iic/digits.py

test: .venv/.ready
	$(BIN)/pytest -n 2 --dist worksteal -m "not processes"

# Every process imports PyTorch anew, so these few tests take a third of the time.
test-processes: .venv/.ready
	$(BIN)/pytest -n 2 -m processes

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.ready
	$(BIN)/mkdocs build --strict

# It runs in your own environment if that has MMEngine, and otherwise in .venv. ARGS go to tools/reproduce.py.
OWN_PYTHON := $(shell $(PYTHON) -c "import importlib.util as u, sys; sys.exit(not u.find_spec('mmengine'))" && echo $(PYTHON))
reproduce: $(if $(OWN_PYTHON),,.venv/.ready)
	PYTHONPATH="$(CURDIR)$${PYTHONPATH:+:$$PYTHONPATH}" $(or $(OWN_PYTHON),$(BIN)/python) tools/reproduce.py $(ARGS)

# MMEngine asks for the desktop build of OpenCV, which needs libGL. The headless one works everywhere.
.venv/.ready: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e ".[dev]"
	$(BIN)/pip uninstall -y opencv-python
	$(BIN)/pip install --force-reinstall --no-deps opencv-python-headless
	touch $@
