/* Uses cst.h in one of many awkward ways: marks_cases [wait] CASE [COUNT].
 * With "wait" it prints "ready" and begins once a file named "go" exists. */
#include <cst.h>

#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long count;
static char **rest;
static pthread_barrier_t barrier;
static volatile sig_atomic_t handled;

static void wait_for(const char *file)
{
    while (access(file, F_OK) != 0)
        usleep(1000);
}

static void mark_own_ids(void)
{
    char name[32];
    snprintf(name, sizeof name, "%d/%d", getpid(), gettid());
    cst_mark(name);
}

static void basic(void)
{
    errno = EDOM;
    cst_request_begin(UINT64_MAX);
    cst_span_begin("outer");
    cst_mark("point");
    cst_span_end();
    cst_request_end();
    cst_request_begin128(1, 2);
    cst_request_end();
    assert(errno == EDOM);
}

static void names(void)
{
    for (char **name = rest; *name; name++)
        cst_mark(*name);
    cst_mark(NULL);
}

static void flood(void)
{
    for (long i = 0; i < count; i++)
        cst_mark("flood");
    puts("done");
}

static void *thread_main(void *together)
{
    mark_own_ids();
    if (together)
        pthread_barrier_wait(&barrier);
    return NULL;
}

static void short_threads(void)
{
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        assert(pthread_create(&thread, NULL, thread_main, NULL) == 0);
        pthread_join(thread, NULL);
    }
    printf("%u\n", cst_v1_process.view->log->rings_used[0]);
}

static void live_threads(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * 1024);
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (long i = 0; i < count; i++)
        assert(pthread_create(&thread, &attributes, thread_main, &barrier) == 0);
    pthread_barrier_wait(&barrier);
}

static void forks(void)
{
    for (long i = 0; i < count; i++) {
        if (fork() == 0) {
            mark_own_ids();
            _exit(0);
        }
        wait(NULL);
        mark_own_ids();
    }
}

/* The child is there before the attach, and shares the log. */
static void elder_child(void)
{
    pid_t child = fork();
    if (child)
        puts("forked");
    wait_for("go");
    cst_mark(child ? "parent" : "child");
    if (child)
        wait(NULL);
}

static void close_everything(void)
{
    for (int fd = 3; fd < 256; fd++)
        close(fd);
}

static void reuse_descriptors(void)
{
    close_everything();
    int file = open("victim", O_RDWR | O_CREAT, 0600);
    for (int fd = file + 1; fd < 64; fd++)
        dup2(file, fd);
    flood();
    struct stat status;
    for (int fd = file; fd < 64; fd++)
        assert(fstat(fd, &status) == 0 && status.st_size == 0);
}

static void close_then_exec(void)
{
    close_everything();
    execl("/proc/self/exe", "marks_cases", "forks", "1", (char *)NULL);
    abort();
}

static void on_alarm(int number)
{
    (void)number;
    cst_mark("handler");
    handled++;
}

static void signals(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (long i = 0; i < count; i++)
        cst_mark("main");
    signal(SIGALRM, SIG_IGN);
    printf("%d\n", handled);
}

static int count_logs(void)
{
    int logs = 0;
    for (int fd = 0; fd < 256; fd++)
        logs += cst_is_log(fd, NULL);
    return logs;
}

static void *use_library(void *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    assert(library);
    ((void (*)(void))dlsym(library, "library_mark"))();
    dlclose(library);
    return NULL;
}

static void library(void)
{
    pthread_t thread;
    cst_mark("program");
    pthread_create(&thread, NULL, use_library, rest[0]);
    pthread_join(thread, NULL);
    printf("%d\n", count_logs());
}

/* Marks until the file "stop" exists, and says whenever it becomes watched or unwatched. */
static void steady(void)
{
    int was_watched = -1;
    for (int changes = 0, stopping = 0; !stopping; usleep(1000)) {
        stopping = access("stop", F_OK) == 0; /* so one mark follows whatever came before "stop" */
        mark_own_ids();
        int watched = CST_LOAD(cst_v1_process.view->log->check_ns) != 0;
        if (watched != was_watched)
            printf("%s %d\n", watched ? "on" : "off", changes += watched);
        was_watched = watched;
    }
}

static void daemon_like(void)
{
    close_everything();
    steady();
}

static void scribble(void)
{
    struct cst_view *view = cst_v1_process.view;
    srand(count);
    for (int round = 0; round < 20; round++, usleep(5000)) {
        cst_mark("mark");
        unsigned char *header = (unsigned char *)view->log;
        unsigned char *entries = (unsigned char *)view->entries[0];
        for (int i = 0; i < 20; i++) {
            header[rand() % 512] = rand();
            if (entries)
                entries[rand() % 2048] = rand();
        }
    }
}

static void newer_version(void)
{
    int fd = memfd_create(CST_LOG_NAME, MFD_ALLOW_SEALING);
    uint64_t start[] = {CST_LOG_MAGIC, CST_LOG_VERSION + 1};
    assert(write(fd, start, sizeof start) > 0 && fcntl(fd, F_ADD_SEALS, CST_LOG_SEALS) == 0);
    steady();
}

/* Twice, since a ring's first lap also pays for its memory. */
static void time_pairs(void)
{
    for (int round = 0; round < 2; round++) {
        clock_t start = clock(); /* CPU time, which other load does not inflate */
        for (long i = 0; i < count; i++) {
            cst_request_begin(i);
            cst_request_end();
        }
        printf("%f\n", (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC / count);
    }
}

/* clang-format off */
#define CASE(name) {#name, name}
/* clang-format on */

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(basic),           CASE(names),    CASE(flood),         CASE(short_threads),
    CASE(live_threads),    CASE(forks),    CASE(elder_child),   CASE(reuse_descriptors),
    CASE(close_then_exec), CASE(signals),  CASE(library),       CASE(steady),
    CASE(daemon_like),     CASE(scribble), CASE(newer_version), CASE(time_pairs),
};

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    assert(argc > 1);
    if (strcmp(argv[1], "wait") == 0) {
        puts("ready");
        wait_for("go");
        argv++;
    }
    rest = argv + 2;
    count = rest[0] ? strtol(rest[0], NULL, 10) : 0;
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
