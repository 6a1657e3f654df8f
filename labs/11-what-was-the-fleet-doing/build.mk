# What is deployed: the same build, with the same build id, without its symbols. And the same source
# built again with other flags, whose symbols fit nothing that ran.
LAB_PROGRAMS_11 += $(LAB_BIN)/lab-indexer-stripped $(LAB_BIN)/lab-indexer-rebuilt
$(LAB_BIN)/lab-indexer: LAB_CFLAGS = -Wl,--build-id
$(LAB_BIN)/lab-indexer-stripped: $(LAB_BIN)/lab-indexer
	@echo "  strip $@"
	@"$$($(CC) -print-prog-name=strip)" -o $@ $<
$(LAB_BIN)/lab-indexer-rebuilt: LAB_CFLAGS = -O1 -Wl,--build-id
$(LAB_BIN)/lab-indexer-rebuilt: labs/11-what-was-the-fleet-doing/indexer.c \
    labs/11-what-was-the-fleet-doing/build.mk labs/labkit/workload.h
	$(BUILD_LAB_PROGRAM)
