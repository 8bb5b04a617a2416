PYTHON ?= python3
WORKERS ?= 3
BIN := .venv/bin
export AWS_EC2_METADATA_DISABLED := true
export SAM_CLI_TELEMETRY := 0

SAM := .venv-sam/bin/sam
BUILD := .aws-sam/build
OLD_RELEASE := .aws-sam/release-0.3.0
OLD_COMMIT := 57002d0d5f746d3f4b380b18278928e737459f87
PYTHON_3_13 = $$($(BIN)/python -c 'from node_labeler_cli.sandbox.binaries import find; print(find("python3.13"))')
SHIPPED := template.yaml $(shell find functions layers -type f -not -name '*.pyc')

.PHONY: demo quick test lint build invoke terraform deploy kubelet bench picture lock record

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
	$(BIN)/pytest tests/terraform/with_terraform.py tests/terraform/with_terraform_plans.py tests/terraform/with_terraform_recipes.py

deploy: .venv/ready .venv-sam/installed .venv-ministack/installed $(OLD_RELEASE)/package/template.yaml  ## Install, upgrade and uninstall the real template on MiniStack; needs Linux
	$(BIN)/pytest --numprocesses $(WORKERS) tests/deploy/with_ministack.py

kubelet: .venv/ready  ## Run the product with a real kubelet and containers; needs Linux, user namespaces and containerd
	$(BIN)/python -m tests.kubelet

bench: build  ## Measure the built functions against their targets; ONLY=fleet runs one part
	@$(BIN)/python -m benchmarks $(BUILD) $(ONLY)

picture: .venv/ready  ## Draw docs/plan.svg from a real run
	$(BIN)/python -m benchmarks.picture docs/plan.svg

$(BUILD)/template.yaml: $(SHIPPED) .venv-sam/installed | .venv/ready
	$(SAM) validate --lint --region us-east-1
	python=$(PYTHON_3_13) && PATH="$${python%/*}:$$PATH" $(SAM) build

# The old release is packaged by its own code, which PYTHONPATH puts ahead of today's.
$(OLD_RELEASE)/package/template.yaml: | .venv/ready
	@git cat-file -e $(OLD_COMMIT) 2>/dev/null || \
		{ echo "The upgrade starts from 0.3.0, and this checkout lacks its commit, $(OLD_COMMIT)." \
			"Use a full clone, or run git fetch --unshallow." >&2; exit 1; }
	rm -rf $(OLD_RELEASE) && mkdir -p $(OLD_RELEASE)
	git archive $(OLD_COMMIT) functions layers manifests policies template.yaml tools | tar -x -C $(OLD_RELEASE)
	LAMBDA_PYTHON=$(PYTHON_3_13) PYTHONPATH=$(OLD_RELEASE)/tools:$(OLD_RELEASE)/layers/labeler \
		$(BIN)/python -c 'from node_labeler_cli.main import app; app()' package --output $(@D)

COMPILE := $(BIN)/uv pip compile --quiet --generate-hashes --no-annotate --custom-compile-command 'make lock'

lock: .venv/ready  ## Pin the requirements again; the tests run on the layer's versions
	$(COMPILE) --python-version 3.13 --python-platform linux layers/labeler/requirements.in \
		--excludes layers/labeler/excluded.txt -o layers/labeler/requirements.txt
	$(COMPILE) --python-version 3.11 --universal --extra sandbox pyproject.toml requirements/dev.in \
		-c layers/labeler/requirements.txt -o requirements/dev.txt
	$(COMPILE) --python-version 3.11 --universal requirements/sam.in -o requirements/sam.txt
	$(COMPILE) --python-version 3.13 --universal requirements/ministack.in -o requirements/ministack.txt

# $(call install,FOLDER,REQUIREMENTS,PYTHON)
define install
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Python 3.11 or later is needed. Name one: make $(MAKECMDGOALS) PYTHON=python3.13" >&2; exit 1; }
	@echo "Installing $(2) into $(1) (once; about a minute)" >&2
	@$(3) -m venv --clear $(1)
	@$(1)/bin/pip install --require-hashes --no-deps -r $(2) >$(1)/pip.log 2>&1 & pip=$$!; \
		while kill -0 $$pip 2>/dev/null; do printf . >&2; sleep 1; done; echo >&2; \
		wait $$pip || { tail -20 $(1)/pip.log >&2; exit 1; }
endef

.venv/installed: requirements/dev.txt
	$(call install,.venv,$<,$(PYTHON))
	@touch $@

.venv-sam/installed: requirements/sam.txt
	$(call install,.venv-sam,$<,$(PYTHON))
	@touch $@

# MiniStack runs the functions on its own Python, so that must be Lambda's version.
.venv-ministack/installed: requirements/ministack.txt | .venv/ready
	$(call install,.venv-ministack,$<,"$(PYTHON_3_13)")
	@touch $@

.venv/ready: .venv/installed pyproject.toml
	@$(BIN)/pip install --quiet --no-deps --no-build-isolation --no-index --editable .
	@touch $@
