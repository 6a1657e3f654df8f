# The shared object that the tools carry inside them and put into a command with LD_PRELOAD.
# Included by mk/build.mk.

# It runs in other people's programs, so it takes no sanitizer or hardening that needs a runtime.
# -fno-builtin keeps the compiler from reasoning about the malloc that it is compiling.
PRELOAD_CFLAGS := -std=gnu17 -D_GNU_SOURCE -Wall -Wextra -Wshadow $(if $(WERROR),-Werror) -Itools/lib -Itools \
	-O2 -fPIC -fvisibility=hidden -fno-builtin -fno-plt -fasynchronous-unwind-tables \
	-U_FORTIFY_SOURCE -fno-stack-protector
# Without libc on the link line its symbols get no versions, so a portable cst can load it into a
# program with an older one. Before glibc 2.34, dlsym is in libdl. Lazy binding would need 3 KB of
# a stack that may be small.
PRELOAD_LDFLAGS := -shared -nostdlib -Wl,-z,now,-z,noexecstack,--build-id,--no-as-needed \
	-l:libdl.so.2 -lgcc

$(O)/generated/preload.so: $(wildcard tools/preload/*.[ch]) tools/lib/recorder/preload/layout.h \
		mk/preload.mk $(O)/flags
	@mkdir -p $(@D)
	@$(CC) $(PRELOAD_CFLAGS) -o $@ $(filter %.c,$^) $(PRELOAD_LDFLAGS)

$(O)/tools/lib/recorder/preload/handover.o: $(O)/generated/preload.so
