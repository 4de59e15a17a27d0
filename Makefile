PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALLED := $(VENV)/.installed

.PHONY: conformance smoke test lint

conformance: $(INSTALLED)
	$(BIN)/pytest suites/ --backend=torch --backend=onnxruntime; status=$$?; $(BIN)/convform report; exit $$status

smoke: $(INSTALLED)
	$(BIN)/pytest suites/ --backend=torch --backend=onnxruntime --depth=smoke

test: lint
	$(BIN)/pytest tests/ --ignore=tests/backends -n 2

# mypy finds a package by its folder's name, so it runs beside a link named convform.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p $(VENV)/mypy && ln -sfn "$(CURDIR)" $(VENV)/mypy/convform
	cd $(VENV)/mypy && $(BIN)/mypy --config-file convform/pyproject.toml \
		$(foreach part,oracle adapters reports suites cli benchmarks,-p convform.$(part))

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c constraints.txt -e ".[torch,dev]"
	touch $@
