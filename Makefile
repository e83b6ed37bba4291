PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.ready
	$(BIN)/python tools/train.py configs/iic/digits.py

test: .venv/.ready
	$(BIN)/pytest -n 2

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# MMEngine asks for the desktop build of OpenCV, which needs libGL. The headless one works everywhere.
.venv/.ready: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e ".[dev]"
	$(BIN)/pip uninstall -y opencv-python
	$(BIN)/pip install --force-reinstall --no-deps opencv-python-headless
	touch $@
