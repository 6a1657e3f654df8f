# The job again without frame pointers, so that only .eh_frame can find its callers.
LAB_PROGRAMS_03 += $(LAB_BIN)/lab-nightly-nofp
$(LAB_BIN)/lab-nightly-nofp: LAB_CFLAGS = -fomit-frame-pointer
$(LAB_BIN)/lab-nightly-nofp: labs/03-where/nightly.c labs/03-where/build.mk labs/labkit/workload.h
	$(BUILD_LAB_PROGRAM)
