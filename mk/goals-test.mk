# Checking the project. docs/testing.md describes each goal.

.PHONY: bench acceptance test-programs

test-programs: all $(if $(wildcard labs/cyclelab/Makefile),lab-cyclelab)

bench: test-programs
	@$(PYTHON) tests/bench/run.py $(ONLY)

acceptance: test-programs
	@$(PYTHON) -m pytest -v tests/acceptance $(if $(ONLY),-k '$(ONLY)')
