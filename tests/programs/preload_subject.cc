// preload_subject CASE [COUNT]: allocates, sends and receives known bytes in functions of known
// names, and prints for each function "NAME BYTES".
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fcntl.h>
#include <malloc.h>
#include <new>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "failed: " #condition "\n"), exit(1)))
#define NAMED extern "C" __attribute__((noinline))

static const size_t BIG = 1 << 20; // always sampled, in a quiet program
static volatile size_t huge = size_t(1) << 62, part = 1000;

static void *used(void *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

NAMED void every_allocator()
{
    void *block;
    free(used(malloc(BIG)));
    free(used(realloc(used(calloc(BIG / 8, 8)), BIG)));
    free(used(reallocarray(used(memalign(64, BIG)), BIG / 4, 4)));
    free(used(aligned_alloc(64, BIG)));
    free(used(valloc(BIG)));
    CHECK(posix_memalign(&block, 64, BIG) == 0);
    free(used(block));
    CHECK(!used(malloc(huge)) && errno == ENOMEM);
    printf("every_allocator %zu\n", 8 * BIG);
}

NAMED void every_new()
{
    const std::align_val_t wide{256};
    try {
        used(operator new(huge));
        CHECK(!"bad_alloc");
    } catch (const std::bad_alloc &) {
        CHECK(!operator new(huge, std::nothrow));
    }
    operator delete(used(operator new(BIG)), BIG);
    operator delete[](used(operator new[](BIG)));
    operator delete(used(operator new(BIG, std::nothrow)));
    operator delete[](used(operator new[](BIG, std::nothrow)));
    operator delete(used(operator new(BIG, wide)), wide);
    operator delete[](used(operator new[](BIG, wide, std::nothrow)), wide);
    printf("every_new %zu\n", 6 * BIG);
}

NAMED void every_transfer()
{
    int ends[2], through[2], file = memfd_create("file", 0);
    char data[1000] = "";
    const ssize_t size = part; // not a constant, so that _FORTIFY_SOURCE checks at run time
    iovec vector = {data, sizeof data};
    mmsghdr many = {};
    many.msg_hdr.msg_iov = &vector;
    many.msg_hdr.msg_iovlen = 1;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && pipe(through) == 0);
    int to = ends[0], from = ends[1];
    off_t offset = 0;
    CHECK(write(file, data, size) == size); // files and pipes do not count, nor does peeking
    errno = EDOM;
    CHECK(write(through[1], data, size) == size && errno == EDOM);
    CHECK(write(to, data, size) == size && recv(from, data, size, MSG_PEEK) == size);
    CHECK(read(from, data, size) == size);
    CHECK(writev(to, &vector, 1) == size && readv(from, &vector, 1) == size);
    CHECK(send(to, data, size, 0) == size && recv(from, data, size, 0) == size);
    CHECK(sendto(to, data, size, 0, nullptr, 0) == size);
    CHECK(recvfrom(from, data, size, 0, nullptr, nullptr) == size);
    CHECK(sendmsg(to, &many.msg_hdr, 0) == size && recvmsg(from, &many.msg_hdr, 0) == size);
    CHECK(sendmmsg(to, &many, 1, 0) == 1 && recvmmsg(from, &many, 1, 0, nullptr) == 1);
    CHECK(sendfile(to, file, &offset, size) == size && read(from, data, size) == size);
    CHECK(splice(through[0], nullptr, to, nullptr, size, 0) == size);
    CHECK(splice(from, nullptr, through[1], nullptr, size, 0) == size);
    printf("every_transfer %zd\n", 8 * size);
}

NAMED void small_blocks(long count)
{
    for (long i = 0; i < count; i++)
        free(used(malloc(24)));
}

NAMED void large_block()
{
    free(used(malloc(50000)));
    used(nullptr);
}

NAMED void *brief_life(void *)
{
    free(used(malloc(20000)));
    return nullptr;
}

// The threads and children begin during a storm, when the interval is far above what they allocate.
static void storm(long rounds)
{
    for (long i = 0; i < rounds; i++) {
        pthread_t thread;
        small_blocks(2000);
        large_block();
        CHECK(pthread_create(&thread, nullptr, brief_life, nullptr) == 0);
        pthread_join(thread, nullptr);
    }
    printf("small_blocks %ld\nlarge_block %ld\nbrief_life %ld\n", rounds * 48000, rounds * 50000,
           rounds * 20000);
}

NAMED void in_handler(int)
{
    free(used(malloc(BIG)));
    used(nullptr);
}

NAMED void *in_thread(void *)
{
    free(used(malloc(BIG)));
    return nullptr;
}

NAMED void in_child()
{
    free(used(malloc(BIG)));
    _exit(0);
}

static void odd_places()
{
    const size_t page = sysconf(_SC_PAGESIZE), size = (SIGSTKSZ + page - 1) / page * page;
    char *fenced =
        (char *)mmap(nullptr, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack_t alternate = {fenced + page, 0, size};
    struct sigaction action = {};
    action.sa_handler = in_handler;
    action.sa_flags = SA_ONSTACK;
    CHECK(mprotect(alternate.ss_sp, size, PROT_READ | PROT_WRITE) == 0);
    CHECK(sigaltstack(&alternate, nullptr) == 0 && sigaction(SIGUSR1, &action, nullptr) == 0);
    raise(SIGUSR1);

    pthread_t thread;
    pthread_attr_t smallest;
    pthread_attr_init(&smallest);
    pthread_attr_setstacksize(&smallest, PTHREAD_STACK_MIN);
    CHECK(pthread_create(&thread, &smallest, in_thread, nullptr) == 0);
    pthread_join(thread, nullptr);

    int status;
    if (fork() == 0)
        in_child();
    CHECK(wait(&status) > 0 && status == 0);
    printf("in_handler %zu\nin_thread %zu\nin_child %zu\n", BIG, BIG, BIG);
}

// Allocates while cst, the parent, is stopped: for long enough to fill a ring at the lowest rate.
NAMED void overflow(long count)
{
    kill(getppid(), SIGSTOP);
    for (long i = 0; i < count; i++) {
        free(used(malloc(BIG)));
        if (i >= count / 2)
            usleep(300);
    }
    kill(getppid(), SIGCONT);
}

static double cpu_ns()
{
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

// Prints the nanoseconds of a malloc and free, of a send and recv, and of a write to /dev/null.
static void time_calls(long count)
{
    int ends[2], null = open("/dev/null", O_WRONLY);
    char data[100] = "";
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    double start = cpu_ns();
    small_blocks(100 * count);
    double allocated = cpu_ns();
    for (long i = 0; i < count; i++)
        CHECK(send(ends[0], data, sizeof data, 0) > 0 && recv(ends[1], data, sizeof data, 0) > 0);
    double transferred = cpu_ns();
    for (long i = 0; i < count; i++)
        CHECK(write(null, data, sizeof data) > 0);
    printf("%f %f %f\n", (allocated - start) / 100 / count, (transferred - allocated) / count,
           (cpu_ns() - transferred) / count);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    long count = argc > 2 ? atol(argv[2]) : 0;
    if (!strcmp(argv[1], "calls")) {
        every_allocator();
        every_new();
        every_transfer();
        odd_places();
    } else if (!strcmp(argv[1], "storm")) {
        storm(count);
    } else if (!strcmp(argv[1], "overflow")) {
        overflow(count);
    } else {
        time_calls(count);
    }
    return 0;
}
