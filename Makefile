PYTHON ?= python3
WORKERS ?= 3
BIN := .venv/bin
export AWS_EC2_METADATA_DISABLED := true
export SAM_CLI_TELEMETRY := 0

SAM := .venv-sam/bin/sam
BUILD := .aws-sam/build
SHIPPED := template.yaml $(shell find functions layers -type f -not -name '*.pyc')

.PHONY: demo quick test lint build invoke terraform bench picture lock record

demo: .venv/ready  ## Watch instances get labelled, offline
	@$(BIN)/node-labeler demo

quick: .venv/ready  ## Run the tests that need no server and no network
	$(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal -m 'not server'

test: .venv/ready  ## Run every test, in three processes; WORKERS=0 uses one process
	$(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal

lint: .venv/ready  ## Style, types, import layers and the template
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/cfn-lint template.yaml

record: .venv/ready  ## At a release, record what users see and how Nodes are labelled, in tests/compat
	$(BIN)/pytest tests/compat
	PYTHONPATH=tests/support $(BIN)/python tests/compat/record_interface.py
	PYTHONPATH=tests/support $(BIN)/python tests/compat/record_nodes.py

build: $(BUILD)/template.yaml  ## sam validate and sam build, fetching SAM and Python 3.13

invoke: build  ## Run both built functions in Lambda's runtime, on the sandbox; needs Docker
	@$(BIN)/python -m benchmarks.invoke $(SAM) $(BUILD)

terraform: .venv/ready  ## Validate, apply and destroy the Terraform module on the sandbox; fetches 1.5 GB once
	$(BIN)/pytest tests/terraform/with_terraform.py tests/terraform/with_terraform_plans.py

bench: build  ## Measure the built functions against their targets; ONLY=fleet runs one part
	@$(BIN)/python -m benchmarks $(BUILD) $(ONLY)

picture: .venv/ready  ## Draw docs/plan.svg from a real run
	$(BIN)/python -m benchmarks.picture docs/plan.svg

$(BUILD)/template.yaml: $(SHIPPED) .venv-sam/installed | .venv/ready
	$(SAM) validate --lint --region us-east-1
	python=$$($(BIN)/python -c 'from node_labeler_cli.sandbox.binaries import find; print(find("python3.13"))') && \
		PATH="$${python%/*}:$$PATH" $(SAM) build

COMPILE := $(BIN)/uv pip compile --quiet --generate-hashes --no-annotate --custom-compile-command 'make lock'

lock: .venv/ready  ## Pin the requirements again; the tests run on the layer's versions
	$(COMPILE) --python-version 3.13 --python-platform linux layers/labeler/requirements.in \
		--excludes layers/labeler/excluded.txt -o layers/labeler/requirements.txt
	$(COMPILE) --python-version 3.11 --universal --extra sandbox pyproject.toml requirements/dev.in \
		-c layers/labeler/requirements.txt -o requirements/dev.txt
	$(COMPILE) --python-version 3.11 --universal requirements/sam.in -o requirements/sam.txt

# $(call install,FOLDER,REQUIREMENTS)
define install
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Python 3.11 or later is needed. Name one: make $(MAKECMDGOALS) PYTHON=python3.13" >&2; exit 1; }
	@echo "Installing $(2) into $(1) (once; about a minute)" >&2
	@$(PYTHON) -m venv --clear $(1)
	@$(1)/bin/pip install --require-hashes --no-deps -r $(2) >$(1)/pip.log 2>&1 & pip=$$!; \
		while kill -0 $$pip 2>/dev/null; do printf . >&2; sleep 1; done; echo >&2; \
		wait $$pip || { tail -20 $(1)/pip.log >&2; exit 1; }
endef

.venv/installed: requirements/dev.txt
	$(call install,.venv,$<)
	@touch $@

.venv-sam/installed: requirements/sam.txt
	$(call install,.venv-sam,$<)
	@touch $@

.venv/ready: .venv/installed pyproject.toml
	@$(BIN)/pip install --quiet --no-deps --no-build-isolation --no-index --editable .
	@touch $@
