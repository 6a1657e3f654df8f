# The workload and the labs. lab-cyclelab needs only cc and make 3.81, so it works on macOS too.

CYCLELAB := labs/cyclelab/bin/cyclelab
CYCLELAB_SOURCES := $(wildcard labs/cyclelab/*.c)
# Frame pointers and no tail calls, so that every caller is on the stack for any profiler to find.
CYCLELAB_CFLAGS := -std=gnu11 -D_GNU_SOURCE -O2 -g -Wall -Wextra -Wshadow $(if $(WERROR),-Werror) \
	-fno-omit-frame-pointer -fno-optimize-sibling-calls -Itools/marks -pthread

.PHONY: lab-cyclelab lab-1

all: lab-cyclelab

lab-cyclelab: $(CYCLELAB)
	@:

$(CYCLELAB): $(CYCLELAB_SOURCES) $(wildcard labs/cyclelab/*.h) tools/marks/cst.h mk/goals-labs.mk
	@echo "  link $@"
	@mkdir -p $(@D)
	@$(CC) $(CYCLELAB_CFLAGS) -o $@ $(CYCLELAB_SOURCES)

# For example: make lab-1 LAB_FLAGS='--quick --out /tmp/lab-1'
lab-1: all
	@$(PYTHON) labs/01-count-sample-trace/lab1.py $(LAB_FLAGS)
