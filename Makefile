PYTHON ?= python3
BIN := .venv/bin
# A checksum of what was installed, and where. It is written last, so a half-made .venv has none.
STAMP := .venv/pins.cksum
PINS := { pwd -P; cat requirements.txt pyproject.toml; } | cksum
SUPPORTED := import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit("mtica needs Python \
3.11 to 3.13, not %d.%d. Name another, as in: make PYTHON=python3.12" % sys.version_info[:2])

.PHONY: run test venv

run: venv
	$(BIN)/python scripts/train.py auction=mrvm_50_national $(ARGS)

test: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

venv:
	@test -x $(BIN)/python && test "$$(cat $(STAMP) 2>/dev/null)" = "$$($(PINS))" || { \
		set -e; \
		rm -f $(STAMP); \
		$(BIN)/python -m pip --version >/dev/null 2>&1 || { \
			$(PYTHON) -c '$(SUPPORTED)'; \
			$(PYTHON) -m venv --clear .venv; \
		}; \
		echo "Installing the pinned versions into .venv; this takes a few minutes."; \
		$(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements.txt -e '.[dev]'; \
		$(PINS) > $(STAMP); \
	}
