PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run test check browser pins

run: $(INSTALLED)
	$(BIN)/python app.py $(ARGS)

# The two processes' idle threads must sleep, or they would spin on each other's cores.
test: $(INSTALLED) browser
	$(BIN)/python -m compileall -q cnnlda_app
	OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/python -m pytest -n 2 --dist loadgroup $(ARGS)

check: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("cnnlda needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -r requirements.txt -e '.[dev,umap]'
	touch $@

# A Chromium on the PATH, else Debian's where we may install it, else Playwright's own.
browser: $(INSTALLED)
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
	|| { [ "$$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release \
		&& apt-get update -q && apt-get install -qy chromium; } \
	|| $(BIN)/playwright install chromium

# Pin what is installed, less the GPU libraries that torch picks for each platform.
pins:
	{ echo '# Tested versions. Written by `make pins`.'; \
	$(BIN)/python -m pip list --format freeze --exclude-editable \
	| grep -Eiv '^(nvidia-|cuda-|triton=|pip=|setuptools=)'; } > requirements.txt
