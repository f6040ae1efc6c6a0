PYTHON ?= python3
BIN := .venv/bin
STUBS ?= src
VARIANT ?= cpu

.PHONY: install no-python run test test-gpu bench-gpu check bundle protos constraints

install: .venv/installed

# From another folder, since pyenv refuses to start `python3` here if it lacks .python-version's.
.venv/made: .python-version $(if $(realpath $(BIN)/python),,no-python)
	cd / && $(PYTHON) "$(CURDIR)/scripts/make_venv.py"
	touch $@

# Compiled now, since a Ray node dies if its agent takes 15 s to load, as it may from source.
.venv/installed: .venv/made pyproject.toml constraints.txt
	$(BIN)/uv pip install --python .venv --quiet --compile-bytecode --constraint constraints.txt \
		--editable '.[dev]'
	touch $@

run: install  ## Start the stack, with a simulated dive playing in the console.
	$(BIN)/helivox up --demo

test: install
	OMP_WAIT_POLICY=passive OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= \
		$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

# These two install nothing. They need only torch, transformers, peft, NumPy and, to test, pytest.
BARE := PYTHONPATH=src OPENBLAS_NUM_THREADS=4 $(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON))

test-gpu:
	$(BARE) -m pytest --noconftest -m gpu tests/recognition/whisper/torch

bench-gpu:
	$(BARE) -m benchmarks.gpu $(ARGS)

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bundle: install  ## All that a machine with no network needs, as dist/helivox-offline.tar.
	$(BIN)/python deploy/offline/bundle.py --variant $(VARIANT) $(MODELS)

.env:  ## The keys for docker-compose.yml.
	@umask 077; for name in HELIVOX_API_KEY MONITOR_KEY REDIS_PASSWORD; do \
		echo "$$name=$$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"; done > $@

protos: install  ## Regenerate the gRPC stubs after a change under protos/.
	PATH="$(CURDIR)/$(BIN):$$PATH" python -m grpc_tools.protoc --proto_path=protos \
		--python_out=$(STUBS) --grpc_python_out=$(STUBS) --mypy_out=quiet:$(STUBS) \
		--mypy_grpc_out=quiet,only_sync:$(STUBS) protos/helivox/v1/*.proto

# torch pins NVIDIA's libraries itself, and differently in each of its builds.
constraints: .venv/made  ## Pin the latest release of every library.
	$(BIN)/uv pip compile --python .venv --quiet --upgrade --extra dev --no-header --no-annotate \
		--output-file .venv/latest.txt pyproject.toml
	grep -vE '^(nvidia-|cuda-|triton=)' .venv/latest.txt | sed 's/+.*//' > constraints.txt
