/* Thread names and ids, the permission to be traced, caches and pages, on Linux and on macOS. */
#include "platform.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifdef __linux__
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void platform_name_thread(const char *name)
{
    prctl(PR_SET_NAME, name, 0UL, 0UL, 0UL);
}

uint64_t platform_thread_id(void)
{
    return (uint64_t)syscall(SYS_gettid);
}

void platform_allow_tracers(void)
{
    /* Fails only on a kernel without Yama, where there is nothing to allow. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0UL, 0UL, 0UL);
}

#else

void platform_name_thread(const char *name)
{
    pthread_setname_np(name);
}

uint64_t platform_thread_id(void)
{
    uint64_t id = 0;
    pthread_threadid_np(NULL, &id);
    return id;
}

void platform_allow_tracers(void)
{
}

#endif

/* From sysfs, since sysconf asks the processor, and Valgrind answers for one of its own. */
uint64_t platform_largest_cache_bytes(void)
{
    uint64_t largest = 0;
    for (int index = 0;; index++) {
        char path[64], size[32];
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/size", index);
        FILE *file = fopen(path, "r");
        if (!file)
            return largest;
        uint64_t bytes = fgets(size, sizeof size, file) ? strtoull(size, NULL, 10) * 1024 : 0;
        fclose(file);
        if (bytes > largest)
            largest = bytes;
    }
}

void *platform_allocate_huge(uint64_t bytes)
{
    void *memory = NULL;
    if (posix_memalign(&memory, (size_t)2 << 20, bytes) != 0)
        return NULL;
#ifdef MADV_HUGEPAGE
    madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
}
