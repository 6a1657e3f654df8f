/* Spends its time in code whose name is hard to find.
 *
 * Usage: names_subject inlined|two|plt|clock|jit|memfd|library ROUNDS [LIBRARY]
 * Prints "ready" first. With -DLIBRARY it is the library. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#ifndef OUTER
#define OUTER outer
#endif

static volatile long sink;

static inline __attribute__((always_inline)) void inner(long rounds)
{
    for (long i = 0; i < rounds; i++)
        sink += i;
}

static inline __attribute__((always_inline)) void middle(long rounds)
{
    inner(rounds);
}

__attribute__((noinline)) void OUTER(long rounds)
{
    middle(rounds);
}

#ifndef LIBRARY
static __attribute__((noinline)) void other(long rounds, long step)
{
    for (long i = 0; i < rounds; i++)
        sink ^= i * step;
}

static void run_generated(long rounds, int fd)
{
#ifdef __x86_64__
    static const unsigned char countdown[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
    static const unsigned countdown[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif
    if (fd >= 0 && ftruncate(fd, 4096) < 0)
        exit(1);
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    memcpy(code, countdown, sizeof countdown);
    __builtin___clear_cache(code, code + sizeof countdown);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 100 replaced\n%lx 40 hot loop\n", (long)code, (long)code);
    fclose(map);
    puts(path);
    ((void (*)(long))code)(rounds);
}

/* A stub is one jump, which samples hardly ever hit. So point its slot at the stub itself. */
static void spin_in_stub(void)
{
#ifdef __x86_64__
    char *stub;
    __asm__("lea strcspn@PLT(%%rip), %0" : "=r"(stub));
    char *jump = memmem(stub, 16, "\xff\x25", 2);
    int distance;
    memcpy(&distance, jump + 2, sizeof distance);
    char **slot = (char **)(jump + 6 + distance);
    mprotect((char *)slot - (long)slot % 4096, 4096, PROT_READ | PROT_WRITE);
    *slot = stub;
    signal(SIGVTALRM, _exit);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
    ((void (*)(void))stub)();
#endif
}

int main(int count, char **words)
{
    const char *mode = words[1];
    long rounds = strtol(words[2], NULL, 10);
    void *library = count > 3 ? dlopen(words[3], RTLD_NOW) : NULL;
    puts("ready");
    fflush(stdout);
    if (library)
        ((void (*)(long))dlsym(library, "outer"))(rounds);
    if (!strcmp(mode, "inlined") || !strcmp(mode, "two"))
        OUTER(rounds);
    if (!strcmp(mode, "two"))
        other(rounds, 3);
    if (!strcmp(mode, "jit") || !strcmp(mode, "memfd"))
        run_generated(rounds, *mode == 'm' ? memfd_create("code", 0) : -1);
    struct timespec now;
    for (long i = strcmp(mode, "clock") ? 0 : rounds; i > 0; i--)
        clock_gettime(CLOCK_MONOTONIC, &now);
    if (!strcmp(mode, "plt"))
        spin_in_stub();
    return 0;
}
#endif
