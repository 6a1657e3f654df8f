# The goals that people type. The rules that compile are in mk/build.mk, run as a second make, so
# that in `make setup lab-1` the libraries are looked for after they have been installed.
# This file also has to work with the make 3.81 of macOS.

# The distribution's Python is the one that sees the packages which `make setup` installs.
PYTHON ?= $(if $(wildcard /usr/bin/python3),/usr/bin/python3,python3)
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
SUBMAKE = $(MAKE) --no-print-directory $(if $(findstring jobserver,$(MAKEFLAGS)),,-j$(JOBS))
export PYTHON

.NOTPARALLEL:
.PHONY: all tools first-tools clean

all: tools

tools:
	+@$(SUBMAKE) -f mk/build.mk

first-tools:
	+@$(SUBMAKE) -f mk/build.mk workload first-programs

clean:
	rm -rf bin build labs/cyclelab/bin

include $(wildcard mk/goals-*.mk)
