PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt
export PATH := $(CURDIR)/$(BIN):$(PATH):$(CURDIR)/.tools/bin

.PHONY: demo test test-slow lint starter constraints

demo: $(VENV)/train.done
	$(BIN)/python -m birdfuse_services.cli.demo

test: lint
	@sh tests/install-tools.sh redis-server:redis-server minio:minio-server
	$(BIN)/pytest

test-slow: $(VENV)/dev.done
	@sh tests/install-tools.sh redis-server:redis-server minio:minio-server etcd:etcd kube-apiserver:kubernetes-server \
		kustomize:kustomize docker-compose:docker-compose prometheus:prometheus rclone:rclone
	$(BIN)/pytest -m slow

lint: $(VENV)/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# DATA holds puerto-rico/, other-birds/ and noise/; docs/starter-model.md describes them.
starter: $(VENV)/train.done
	$(BIN)/python -m birdfuse_services.cli.starter "$(DATA)"

constraints: $(VENV)/uv.done
	$(BIN)/python -m uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml --output-file constraints.txt

$(VENV)/uv.done:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
	touch $@

$(VENV)/train.done $(VENV)/dev.done: $(VENV)/%.done: $(VENV)/uv.done pyproject.toml constraints.txt
	$(INSTALL) --editable '.[$*]'
	touch $@
