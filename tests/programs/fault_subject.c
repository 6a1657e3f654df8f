/* fault_subject ACT: a target that misbehaves on cue, for tests/support/faults.py.
 *
 * It prints "ready PID", works until there is a file named "go", does the act, works some more and
 * prints "acted". Once there is a file named "end" it prints "unharmed" and exits with 7.
 * With -DLIBRARY -shared it is the library that the act "truncate" loads from ./doomed.so. */
#include "burn.h"

#ifdef LIBRARY
BURNER(in_the_library)
#else
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cst.h"

enum {
    STATUS = 7,
    CHILDREN = 400,
    CHILDREN_AT_ONCE = 8,
    THREADS = 2000
};

BURNER(work)

static char *own_path;
static pthread_barrier_t all_started;

static void serve_request(void)
{
    static uint64_t id;
    cst_request_begin(++id);
    void *volatile block = malloc(100000);
    work(2);
    free(block);
    cst_request_end();
}

static void serve_until(const char *file)
{
    for (; access(file, F_OK) < 0; usleep(5000))
        serve_request();
}

static void in_a_thread(void *(*function)(void *))
{
    pthread_t thread;
    assert(pthread_create(&thread, NULL, function, NULL) == 0);
    for (;;)
        serve_request();
}

static void *exit_abruptly(void *unused)
{
    (void)unused;
    _exit(STATUS);
}

/* The kernel ends the other threads, and gives this one the first one's id. */
static void *exec_self(void *unused)
{
    (void)unused;
    execl(own_path, own_path, "nothing", NULL);
    abort();
}

static void reap_one(void)
{
    int status;
    assert(wait(&status) > 0 && status == 0);
}

static void fork_a_storm(void)
{
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child = fork();
        assert(child >= 0);
        if (child == 0) {
            cst_mark("child");
            _exit(i % 4 ? 0 : execl("/bin/true", "true", NULL));
        }
        if (i >= CHILDREN_AT_ONCE)
            reap_one();
    }
    for (int i = 0; i < CHILDREN_AT_ONCE; i++)
        reap_one();
}

static void *join_the_crowd(void *unused)
{
    cst_mark("thread");
    pthread_barrier_wait(&all_started);
    return unused;
}

static void run_a_crowd(void)
{
    static pthread_t threads[THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_barrier_init(&all_started, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        assert(pthread_create(&threads[i], &small, join_the_crowd, NULL) == 0);
    work(50);
    pthread_barrier_wait(&all_started);
    for (int i = 0; i < THREADS; i++)
        assert(pthread_join(threads[i], NULL) == 0);
}

/* The headers stay, and the symbols and unwind tables that they point to go. */
static void truncate_a_library(void)
{
    void *library = dlopen("./doomed.so", RTLD_NOW);
    assert(library);
    ((void (*)(long))dlsym(library, "in_the_library"))(150);
    assert(truncate("doomed.so", 4096) == 0);
}

/* Writes over the start of each writable mapping whose name has `word`. Returns how many. */
static int scribble_on(const char *word)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    assert(maps);
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        unsigned char *start, *end;
        if (!strstr(line, word) || !strstr(line, " rw-s ") ||
            sscanf(line, "%p-%p", (void **)&start, (void **)&end) != 2)
            continue;
        for (int i = 0; i < 200; i++)
            start[random() % 4096] = random();
        count++;
    }
    fclose(maps);
    return count;
}

static void scribble(const char *word)
{
    for (int round = 0; round < 20; round++, usleep(2000)) {
        serve_request();
        assert(scribble_on(word) > 0);
    }
}

static void act(const char *name)
{
    if (strcmp(name, "exit") == 0)
        in_a_thread(exit_abruptly);
    else if (strcmp(name, "die") == 0)
        raise(SIGKILL);
    else if (strcmp(name, "exec") == 0)
        in_a_thread(exec_self);
    else if (strcmp(name, "forks") == 0)
        fork_a_storm();
    else if (strcmp(name, "threads") == 0)
        run_a_crowd();
    else if (strcmp(name, "truncate") == 0)
        truncate_a_library();
    else if (strcmp(name, "marks") == 0)
        scribble(CST_LOG_NAME);
    else if (strcmp(name, "preload") == 0)
        scribble("cst-preload-rings");
    else
        assert(strcmp(name, "nothing") == 0);
}

int main(int argc, char **argv)
{
    assert(argc == 2);
    own_path = argv[0];
    setlinebuf(stdout);
    serve_request();
    printf("ready %d\n", getpid());
    serve_until("go");
    for (int i = 0; i < 20; i++)
        serve_request();
    act(argv[1]);
    for (int i = 0; i < 10; i++)
        serve_request();
    puts("acted");
    serve_until("end");
    puts("unharmed");
    _exit(STATUS); /* exit would run the destructors of a truncated library */
}
#endif
