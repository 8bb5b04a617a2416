# `sam build` runs this. Bytecode is tied to the Python version, so nothing but 3.13 will do.
CANDIDATES := $(if $(LAMBDA_PYTHON),"$(LAMBDA_PYTHON)",python3.13 python3)
IS_LAMBDAS := import sys; sys.exit((sys.implementation.name, *sys.version_info[:2]) != ("cpython", 3, 13))

build-LabelerLayer:
	@for python in $(CANDIDATES); do \
		if "$$python" -c '$(IS_LAMBDAS)' 2>/dev/null; then exec "$$python" build.py "$(ARTIFACTS_DIR)"; fi; \
	done; \
	echo "The layer must be compiled by Python 3.13, and none of these is one:" $(CANDIDATES) >&2; \
	echo "Put python3.13 on PATH, set LAMBDA_PYTHON to one, or run 'make build', which fetches it." >&2; \
	exit 1
