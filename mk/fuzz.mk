# The fuzzers, tests/fuzz/fuzz_NAME.c. Included by mk/build.mk when it builds with FUZZ=1.

FUZZERS := $(patsubst tests/fuzz/%.c,$(O)/%,$(wildcard tests/fuzz/fuzz_*.c))
ALL_CFLAGS += -fsanitize=fuzzer-no-link

.PHONY: fuzzers
fuzzers: $(FUZZERS)
	@:

$(FUZZERS): $(O)/%: $(O)/tests/fuzz/%.o $(TOOL_ARCHIVES) $(ARCHIVES)
	$(LINK) -fsanitize=fuzzer

$(O)/fuzz_small_parsers: private ALL_LDLIBS += -Wl,--wrap=file_read
