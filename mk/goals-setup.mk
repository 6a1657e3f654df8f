# `make setup GOAL...` first installs the packages that those goals need (scripts/packages.txt).

.PHONY: setup

setup:
	@bash scripts/setup.sh $(filter-out setup,$(MAKECMDGOALS))
