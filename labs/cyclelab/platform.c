/* Thread names, thread ids and the permission to be traced, on Linux and on macOS. */
#include "platform.h"

#include <pthread.h>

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
