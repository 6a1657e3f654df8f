# Checking the project. docs/internals/testing.md describes each goal.

.PHONY: test lint format bench acceptance fuzzers fuzz

test: all
	+@$(SUBMAKE) -f mk/build.mk unit-tests
	+@$(SUBMAKE) -f mk/build.mk unit-tests O=build/sanitize SANITIZE=1 CFLAGS='-O1 -g'
	@$(PYTHON) scripts/run_tests.py --reports build/test-reports --pytest tests/e2e --in-pairs \
	    build/release/unit-tests build/sanitize/unit-tests

lint:
	+@$(SUBMAKE) --keep-going --output-sync=target -f mk/lint.mk lint

format:
	@$(MAKE) --no-print-directory -f mk/lint.mk format

bench: all
	@$(PYTHON) tests/bench/run.py $(ONLY)

acceptance: all
	@$(PYTHON) -m pytest -v tests/acceptance $(if $(ONLY),-k '$(ONLY)')

FUZZ_BUILD ?= build/fuzz
FUZZ_CFLAGS ?= -O1 -g
FUZZ_SECONDS ?= 600

fuzzers:
	+@$(SUBMAKE) -f mk/build.mk fuzzers FUZZ=1 SANITIZE=1 WERROR= CC=clang O=$(FUZZ_BUILD) \
	    CFLAGS='$(FUZZ_CFLAGS)'

fuzz: fuzzers
	@$(PYTHON) scripts/run_fuzzers.py --seconds $(FUZZ_SECONDS) $(FUZZ_BUILD) $(ONLY)
