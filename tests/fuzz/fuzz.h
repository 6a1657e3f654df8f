/* What the fuzzers share. Each fuzz_NAME.c gives one parser the bytes that libFuzzer makes up from
 * those in seeds/NAME/, and checks what must hold of anything that the parser accepts. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define MUST_HOLD(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "does not hold: %s\n", #condition), abort()))

/* For a parser that takes a path. Each call replaces the content of the same file in memory. */
static inline const char *as_file(const uint8_t *data, size_t size)
{
    static char path[32];
    static int fd;
    if (!fd) {
        fd = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    MUST_HOLD(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    return path;
}
