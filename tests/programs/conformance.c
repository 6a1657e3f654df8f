/* conformance CALLS [WORD]: makes the system calls that a signal can disturb, with a little work
 * between them, and prints how many of each kind did not end as they do when nobody watches.
 *
 * It makes CALLS calls in all, of the kinds whose names hold WORD. With 0 it says "ready", and goes
 * round until the file "enough" exists. Its status is 1 if any call went wrong. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#include "burn.h"
#include "cst.h"

#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), exit(3)))
#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum trial {
    RIGHT,
    WRONG,
    ABSENT /* this machine does not have the call */
};

/* A kind of call. `begin` and `end` come before and after a batch of them, and `end` says whether
 * the other side got the right bytes. */
struct kind {
    const char *name;
    enum trial (*call)(void);
    void (*begin)(void);
    bool (*end)(void);
};

static enum trial judge(bool right)
{
    return right ? RIGHT : WRONG;
}

static long now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* For a thread beside the first: the signals of the trials are not for it. */
static pthread_t start_peer(void *(*run)(void *))
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    REQUIRE(pthread_create(&thread, NULL, run, NULL) == 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}

static timer_t ticker;

static void start_ticking(int number, long first_us, long period_us)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    struct itimerspec times = {{.tv_nsec = period_us * 1000}, {.tv_nsec = first_us * 1000}};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &ticker) == 0);
    timer_settime(ticker, 0, &times, NULL);
}

static pthread_t pesterer;
static volatile bool pestering;

static void *send_ignored_signals(void *unused)
{
    while (pestering && kill(getpid(), SIGWINCH) == 0)
        usleep(100);
    return unused;
}

/* Not by a timer, which the kernel stops while its signal is ignored. */
static void start_pestering(void)
{
    pestering = true;
    pesterer = start_peer(send_ignored_signals);
}

static void stop_pestering(void)
{
    pestering = false;
    pthread_join(pesterer, NULL);
}

#include "conformance_transfers.h"
#include "conformance_waits.h"

/* Of every length, so that a sample may fall anywhere in the call that follows. */
static KEEP_APART void work(void)
{
    for (long steps = 1000 + random() % 150000; steps > 0; steps--)
        __asm__ volatile("");
}

struct tally {
    const struct kind *kind;
    long calls, wrong;
};

/* A batch is a span, so that `cst trace --stalls` has a reason to stop the thread. */
static void run_batch(struct tally *tally, long calls)
{
    const struct kind *kind = tally->kind;
    if (kind->begin)
        kind->begin();
    cst_span_begin(kind->name);
    for (long i = 0; i < calls; i++) {
        work();
        enum trial outcome = kind->call();
        tally->calls += outcome != ABSENT;
        tally->wrong += outcome == WRONG;
        if (outcome == WRONG)
            fprintf(stderr, "conformance: %s went wrong (errno %d)\n", kind->name, errno);
        if (outcome != RIGHT)
            break; /* the two sides may be out of step now */
    }
    cst_span_end();
    if (kind->end && !kind->end()) {
        fprintf(stderr, "conformance: %s gave the other side wrong bytes\n", kind->name);
        tally->wrong++;
    }
}

int main(int argc, char **argv)
{
    enum {
        BATCH_CALLS = 20
    };
    if (argc < 2)
        return 64;
    long wanted = strtol(argv[1], NULL, 10), calls = 0, wrong = 0;
    struct tally tallies[LENGTH(transfers) + LENGTH(waits)];
    size_t count = 0;
    for (size_t i = 0; i < LENGTH(tallies); i++) {
        const struct kind *kind =
            i < LENGTH(transfers) ? &transfers[i] : &waits[i - LENGTH(transfers)];
        if (argc < 3 || strstr(kind->name, argv[2]))
            tallies[count++] = (struct tally){.kind = kind};
    }
    long share = count ? wanted / (long)count + 1 : 0;
    long batch = wanted && share < BATCH_CALLS ? share : BATCH_CALLS;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    prepare_transfers();
    prepare_waits();
    if (!wanted) {
        puts("ready");
        fflush(stdout);
    }
    for (long before = -1; calls > before && (wanted ? calls < wanted : access("enough", F_OK));) {
        before = calls;
        calls = wrong = 0;
        for (size_t i = 0; i < count; i++) {
            run_batch(&tallies[i], batch);
            calls += tallies[i].calls;
            wrong += tallies[i].wrong;
        }
    }
    for (size_t i = 0; i < count; i++)
        printf("%s: %ld calls, %ld wrong\n", tallies[i].kind->name, tallies[i].calls,
               tallies[i].wrong);
    return wrong > 0;
}
