PYTHON ?= python3
PYTHON36 ?= python3.6
PYTHON310 ?= python3.10
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALLED := $(VENV)/.installed

.PHONY: conformance smoke test lint test-backends

conformance: $(INSTALLED)
	@$(BIN)/pytest suites/ --backend=torch --backend=onnxruntime; status=$$?; $(BIN)/convform report; exit $$status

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

# Needs g++, chromium and chromedriver on the PATH, a Python 3.6 for SINGA, and a 3.10 for an old torch.
test-backends: .venv-backends/.installed .venv-singa/.installed
	PYTHON310="$(PYTHON310)" SINGA_PYTHON="$(CURDIR)/.venv-singa/bin/python" .venv-backends/bin/pytest tests/backends -n 2

$(INSTALLED): EXTRAS = torch,dev
.venv-backends/.installed: EXTRAS = torch,torch-onnx,jax,tensorflow,openvino,tvm,dev
$(INSTALLED) .venv-backends/.installed: pyproject.toml constraints.txt
	test -x $(@D)/bin/python || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -c constraints.txt -e ".[$(EXTRAS)]"
	touch $@

.venv-singa/.installed:
	$(PYTHON36) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet pip==21.3.1
	$(@D)/bin/python -m pip install --quiet --only-binary onnx,numpy,pillow,protobuf singa==3.0.0.dev1
	touch $@
