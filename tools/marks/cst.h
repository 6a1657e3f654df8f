/* cst.h: tell cst what your program is doing. One header, for C99 and C++11 or later.
 *
 *     cst_request_begin(id);       this thread now works on request `id`; a known id resumes it
 *     cst_span_begin("parse");     spans nest, within a thread
 *     cst_mark("cache miss");      a point in time
 *     cst_span_end();
 *     cst_request_end();
 *
 * The calls may come from any thread or signal handler. They never wait, and keep errno. Names are
 * copied, up to CST_NAME_MAX bytes. With CST_DISABLE defined, and anywhere but on Linux for x86-64
 * or arm64, the calls are empty. All else below is private. SPDX-License-Identifier: MIT
 */
#ifndef CST_H
#define CST_H

#include <stdint.h>

#define CST_NAME_MAX 47

static inline void cst_request_begin(uint64_t id);
static inline void cst_request_begin128(uint64_t id_high, uint64_t id_low);
static inline void cst_request_end(void);
static inline void cst_span_begin(const char *name);
static inline void cst_span_end(void);
static inline void cst_mark(const char *name);

#ifdef __GNUC__
#pragma GCC diagnostic push
#ifdef __cplusplus
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuseless-cast"
#endif
#endif
#endif

/* ---- The log --------------------------------------------------------------------------------
 * A sparse file in memory: a struct cst_log, then the entries of each ring. A process shares it
 * with the children that it forks. This layout is compiled into programs, so any change to it
 * needs a new version, and only `magic` and `version` are sure to stay where they are. */

#define CST_LOG_NAME "cst-marks"
#define CST_LOG_MAGIC UINT64_C(0x736b72616d747363) /* "cstmarks" */
#define CST_LOG_VERSION 1
#define CST_LOG_SEALS 7  /* no more seals, no shrinking, no growing: nobody gets a SIGBUS */
#define CST_FIRST_FD 40  /* where a log's descriptor is put, and looked for */
#define CST_RING_SIZES 3 /* small, medium and large */
#define CST_RINGS 4360   /* of all sizes */
#define CST_SMALL_RINGS 4096
#define CST_MEDIUM_RINGS 256
#define CST_HEADER_BYTES UINT64_C(0x80000)
#define CST_CHECK_PERIOD_NS UINT64_C(250000000)

enum cst_kind {
    CST_POINT = 1,
    CST_SPAN_BEGIN,
    CST_SPAN_END,
    CST_REQUEST_BEGIN,
    CST_REQUEST_END
};

/* A thread, by the numbers of its own PID namespace. */
struct cst_author {
    uint32_t pid, tid;
    uint32_t pid_namespace; /* its inode, or 0 if unknown */
    uint32_t parent_pid;
    uint32_t ancestor_pid; /* the last process to use this copy of cst.h before a fork, or 0 */
};

/* Each entry names its author, so it stays meaningful after its ring has changed hands. */
struct cst_entry {
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    struct cst_author author;
    uint32_t kind;
    union {
        char name[CST_NAME_MAX + 1];
        uint64_t id[2]; /* high, low */
    } data;
};

/* One thread writes a ring, overwriting its oldest entry. Readers keep their cursors to
 * themselves. */
struct cst_ring {
    uint64_t head;        /* how many entries were ever completed */
    uint64_t owner;       /* a cst_thread_key, or 0 */
    uint64_t reserved[6]; /* each ring has its own cache line */
};

struct cst_log {
    uint64_t magic;
    uint32_t version, creator_pid;
    uint64_t created_ns;
    /* 0 while nobody watches. Otherwise, when writers should next check that somebody still does:
     * a reader holds a read lock on the file, which the kernel drops however the reader ends. */
    uint64_t check_ns;
    uint64_t watcher;  /* the key of the latest reader, for writers that cannot test the lock */
    uint64_t attached; /* whether there ever was a reader */
    uint64_t reserved[2];
    uint64_t dropped;     /* marks that got no ring */
    uint64_t pauses;      /* how often check_ns went to 0 */
    uint64_t early_marks; /* made before the first reader came */
    uint32_t rings_used[CST_RING_SIZES], next_probe[CST_RING_SIZES];
    uint64_t reserved_too[2];
    struct cst_ring rings[CST_RINGS];
};

/* The first ring of a size; for CST_RING_SIZES, the end of the last. */
static inline uint32_t cst_first_ring(uint32_t size)
{
    const uint32_t first[] = {0, CST_SMALL_RINGS, CST_SMALL_RINGS + CST_MEDIUM_RINGS, CST_RINGS};
    return first[size];
}

/* In entries: 1,024, 32,768 or 1,048,576. */
static inline uint64_t cst_ring_capacity(uint32_t size)
{
    return UINT64_C(1024) << 5 * size;
}

/* Where in the file a ring's entries are. Allowing 128 bytes for each aligns any page size. */
static inline uint64_t cst_ring_offset(uint32_t ring)
{
    uint64_t offset = CST_HEADER_BYTES;
    uint32_t size;
    for (size = 0; size < CST_RING_SIZES && ring > cst_first_ring(size); size++) {
        uint32_t end = ring < cst_first_ring(size + 1) ? ring : cst_first_ring(size + 1);
        offset += (end - cst_first_ring(size)) * cst_ring_capacity(size) * 128;
    }
    return offset;
}

/* A thread in one word, to be swapped atomically. Linux's ids fit 22 bits. */
static inline uint64_t cst_thread_key(const struct cst_author *author)
{
    return (uint64_t)author->pid_namespace << 44 | (uint64_t)author->pid << 22 | author->tid;
}

#if !defined(CST_DISABLE) && defined(__linux__) && defined(__GNUC__) && defined(__LP64__) && \
    (defined(__x86_64__) || defined(__aarch64__))

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

/* ---- The system -----------------------------------------------------------------------------
 * A strict -std= hides most of Linux from libc's headers, and it is too late to ask for it here.
 * So these are declared under names of our own, with the numbers of the kernel's ABI. */

#ifdef __cplusplus
extern "C" {
#endif

struct timespec;
extern long cst_libc_syscall(long, ...) __asm__("syscall");
extern int cst_libc_clock_gettime(int, struct timespec *) __asm__("clock_gettime");

#define CST_CALL(name, a, b, c, d) \
    cst_libc_syscall(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), 0L, 0L)
#define CST_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define CST_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define CST_ADD(place, value) __atomic_fetch_add(&(place), value, __ATOMIC_RELAXED)
#define CST_SWAP(place, old, value) __sync_bool_compare_and_swap(&(place), old, value)
#define CST_OUT_OF_LINE static __attribute__((noinline, unused))

enum {
    CST_AT_FDCWD = -100,
    CST_OPEN_FLAGS = 02004402, /* O_RDWR, O_NOCTTY, O_NONBLOCK, O_CLOEXEC */
    CST_MEMFD_FLAGS = 3,       /* MFD_CLOEXEC, MFD_ALLOW_SEALING */
    CST_F_GETLK = 5,
    CST_F_DUPFD_CLOEXEC = 1030,
    CST_F_ADD_SEALS = 1033,
    CST_F_GET_SEALS = 1034,
    CST_F_WRLCK = 1,
    CST_F_UNLCK = 2,
    CST_SEEK_END = 2,
    CST_RLIMIT_FSIZE = 1,
    CST_READ_WRITE = 3,
    CST_MAP_SHARED = 1,
    CST_MAP_PRIVATE_ANONYMOUS = 0x22,
    CST_MREMAP_MAYMOVE = 1,
    CST_MADV_DONTDUMP = 16,
    CST_MADV_WIPEONFORK = 18,
    CST_MADV_POPULATE_WRITE = 23
};

static inline uint64_t cst_now_ns(void)
{
    uint64_t now[2] = {0, 0};
    cst_libc_clock_gettime(1 /* CLOCK_MONOTONIC */, (struct timespec *)(void *)now);
    return now[0] * 1000000000 + now[1];
}

/* Part of a file, or private memory if `fd` is -1. */
static inline void *cst_map(long fd, uint64_t offset, uint64_t bytes)
{
    long flags = fd < 0 ? CST_MAP_PRIVATE_ANONYMOUS : CST_MAP_SHARED;
    long address = cst_libc_syscall(SYS_mmap, 0L, bytes, (long)CST_READ_WRITE, flags, fd, offset);
    if (address == -1)
        return NULL;
    if (fd >= 0)
        CST_CALL(madvise, address, bytes, CST_MADV_DONTDUMP, 0);
    return (void *)address;
}

static inline uint32_t cst_pid_namespace(void)
{
    char link[32] = {0}; /* "pid:[4026531836]" */
    uint32_t inode = 0;
    const char *digit;
    CST_CALL(readlinkat, CST_AT_FDCWD, "/proc/self/ns/pid", link, sizeof link - 1);
    for (digit = link + 5; *digit >= '0' && *digit <= '9'; digit++)
        inode = inode * 10 + (uint32_t)(*digit - '0');
    return inode;
}

/* ---- State ----------------------------------------------------------------------------------
 * The weak symbols give one copy to an executable or a shared library, however many of its source
 * files include this. The copies in a process find the same log by its descriptor. */

/* A log as this process has mapped it. Never unmapped: another thread may still be writing. */
struct cst_view {
    struct cst_log *log;
    long fd;            /* the program may close or reuse it at any time */
    uint64_t *epoch;    /* in a page that fork zeroes: how a child knows that it is one */
    long epoch_is_pid;  /* if the kernel has no such pages */
    uint64_t last_pids; /* the latest process to use it, below the one before */
    struct cst_entry *entries[CST_RINGS];
};

struct cst_writer {
    struct cst_view *view;
    struct cst_ring *ring;
    struct cst_entry *entries;
    uint64_t epoch, mask;
    uint64_t retry_ns; /* no new search for a ring before this */
    struct cst_author author;
    uint32_t size;
};

struct cst_process {
    struct cst_view *view;
    long opener_pid; /* while a thread is looking for the log */
};

struct cst_thread {
    struct cst_writer writers[3]; /* a signal handler that interrupts one takes the next */
    uint32_t depth;
    uint32_t calls_until_check;
};

#define CST_ONE_COPY __attribute__((weak, visibility("hidden")))
extern CST_ONE_COPY struct cst_process cst_v1_process;
extern CST_ONE_COPY __thread struct cst_thread cst_v1_thread;
CST_ONE_COPY struct cst_process cst_v1_process;
CST_ONE_COPY __thread struct cst_thread cst_v1_thread;

/* ---- Finding or making the log ------------------------------------------------------------- */

/* Whether `fd` is a log and, unless `same` is NULL, that very one. Harmless to any other file. */
static inline int cst_is_log(long fd, const struct cst_log *same)
{
    struct {
        uint64_t magic;
        uint32_t version, creator_pid;
        uint64_t created_ns;
    } start = {0, 0, 0, 0};
    long seals = CST_CALL(fcntl, fd, CST_F_GET_SEALS, 0, 0);
    if (seals < 0 || (seals & 15) != CST_LOG_SEALS)
        return 0;
    CST_CALL(pread64, fd, &start, sizeof start, 0);
    if (same)
        return memcmp(&start, same, sizeof start) == 0;
    return start.magic == CST_LOG_MAGIC && start.version == CST_LOG_VERSION &&
           CST_CALL(lseek, fd, 0, CST_SEEK_END, 0) == (long)cst_ring_offset(CST_RINGS);
}

/* Programs count on getting the lowest descriptors, above all 0 to 2. */
static inline long cst_move_fd(long fd)
{
    long moved = CST_CALL(fcntl, fd, CST_F_DUPFD_CLOEXEC, CST_FIRST_FD, 0);
    if (moved < 0)
        moved = CST_CALL(fcntl, fd, CST_F_DUPFD_CLOEXEC, 3, 0);
    CST_CALL(close, fd, 0, 0, 0);
    return moved;
}

/* The log that cst gave to its command, or that another copy of this header has opened. */
static inline long cst_find_log(void)
{
    const char *number = getenv("CST_MARKS_FD"), *path = getenv("CST_MARKS_PATH");
    long fd = number ? strtol(number, NULL, 10) : -1;
    if (getauxval(AT_SECURE)) /* a set-uid program trusts nothing that it inherited */
        return -1;
    if (fd >= 0 && cst_is_log(fd, NULL))
        return fd;
    for (fd = CST_FIRST_FD; fd < CST_FIRST_FD + 16; fd++)
        if (cst_is_log(fd, NULL))
            return fd;
    if (path) { /* cst's own descriptor, in case a parent closed ours */
        char link[32] = {0};
        CST_CALL(readlinkat, CST_AT_FDCWD, path, link, sizeof link - 1);
        if (strcmp(link, "/memfd:" CST_LOG_NAME " (deleted)") != 0)
            return -1;
        fd = CST_CALL(openat, CST_AT_FDCWD, path, CST_OPEN_FLAGS, 0);
        if (fd >= 0 && cst_is_log(fd, NULL))
            return cst_move_fd(fd);
        CST_CALL(close, fd, 0, 0, 0);
    }
    return -1;
}

/* A new log counts as watched for a moment, since a reader that is there needs time to find it. */
static inline long cst_create_log(void)
{
    uint64_t file_limit[2] = {0, 0}, start[4];
    long fd;
    CST_CALL(prlimit64, 0, CST_RLIMIT_FSIZE, 0, file_limit);
    if (file_limit[0] < cst_ring_offset(CST_RINGS)) /* ftruncate would raise SIGXFSZ */
        return -1;
    fd = CST_CALL(memfd_create, CST_LOG_NAME, CST_MEMFD_FLAGS, 0, 0);
    if (fd < 0)
        return -1;
    start[0] = CST_LOG_MAGIC;
    start[1] = (uint64_t)CST_CALL(getpid, 0, 0, 0, 0) << 32 | CST_LOG_VERSION;
    start[2] = cst_now_ns();
    start[3] = start[2] + 4 * CST_CHECK_PERIOD_NS;
    if (CST_CALL(ftruncate, fd, cst_ring_offset(CST_RINGS), 0, 0) == 0 &&
        CST_CALL(pwrite64, fd, start, sizeof start, 0) > 0 &&
        CST_CALL(fcntl, fd, CST_F_ADD_SEALS, CST_LOG_SEALS, 0) == 0)
        return cst_move_fd(fd);
    CST_CALL(close, fd, 0, 0, 0);
    return -1;
}

static inline struct cst_view *cst_map_log(long fd)
{
    struct cst_view *view = (struct cst_view *)cst_map(-1, 0, sizeof *view);
    uint64_t *epoch = (uint64_t *)cst_map(-1, 0, sizeof *epoch);
    struct cst_log *log = (struct cst_log *)cst_map(fd, 0, sizeof *log);
    if (!view || !epoch || !log) {
        CST_CALL(munmap, view, view ? sizeof *view : 0, 0, 0);
        CST_CALL(munmap, epoch, epoch ? sizeof *epoch : 0, 0, 0);
        CST_CALL(munmap, log, log ? sizeof *log : 0, 0, 0);
        return NULL;
    }
    view->log = log;
    view->fd = fd;
    view->epoch = epoch;
    view->epoch_is_pid = CST_CALL(madvise, epoch, sizeof *epoch, CST_MADV_WIPEONFORK, 0) != 0;
    view->last_pids = (uint64_t)CST_CALL(getpid, 0, 0, 0, 0);
    return view;
}

/* Sees to it that there is a log with a descriptor, which is how `cst -p` finds it. */
CST_OUT_OF_LINE void cst_open_log(void)
{
    int saved_errno = errno;
    struct cst_view *view = CST_LOAD(cst_v1_process.view);
    cst_v1_thread.calls_until_check = 1024;
    if (!view || !cst_is_log(view->fd, view->log)) {
        long pid = CST_CALL(getpid, 0, 0, 0, 0), opener = CST_LOAD(cst_v1_process.opener_pid);
        if (opener != pid && CST_SWAP(cst_v1_process.opener_pid, opener, pid)) {
            long fd = cst_find_log();
            if (fd < 0)
                fd = cst_create_log();
            view = fd < 0 ? NULL : cst_map_log(fd);
            if (view)
                CST_STORE(cst_v1_process.view, view);
            else
                cst_v1_thread.calls_until_check = 1 << 20;
            CST_STORE(cst_v1_process.opener_pid, 0);
        }
    }
    errno = saved_errno;
}

/* With the log there from the start, a reader misses neither the first mark nor the first child. */
static __attribute__((constructor)) void cst_at_load(void)
{
    if (!CST_LOAD(cst_v1_process.view))
        cst_open_log();
    cst_v1_thread.calls_until_check = 0;
}

/* ---- Getting a ring -------------------------------------------------------------------------
 * Nothing runs when a thread ends: a hook would miss SIGKILL and crash after dlclose. Instead, a
 * thread that needs a ring takes one whose owner is gone. */

static inline int cst_same_namespace(uint64_t key, uint64_t own_key)
{
    return key >> 44 == own_key >> 44;
}

static inline int cst_has_ended(uint64_t key)
{
    return CST_CALL(tgkill, key >> 22 & 0x3fffff, key & 0x3fffff, 0, 0) != 0 && errno != EPERM;
}

static inline int cst_take_ring(struct cst_ring *ring, uint64_t key)
{
    uint64_t owner = CST_LOAD(ring->owner);
    return (!owner || (cst_same_namespace(owner, key) && cst_has_ended(owner))) &&
           CST_SWAP(ring->owner, owner, key);
}

/* Tries a few used rings, then a new one, then more of the used. Returns CST_RINGS for none. */
static inline uint32_t cst_claim_ring(struct cst_log *log, uint32_t size, uint64_t key)
{
    uint32_t first = cst_first_ring(size), count = cst_first_ring(size + 1) - first, attempt;
    for (attempt = 0; attempt < 256 && attempt < count + 8; attempt++) {
        uint32_t used = CST_LOAD(log->rings_used[size]), index;
        if (used < count && (attempt >= 8 || attempt >= used)) {
            if (!CST_SWAP(log->rings_used[size], used, used + 1))
                continue;
            index = used;
        } else {
            index = CST_ADD(log->next_probe[size], 1) % (used < count ? used : count);
        }
        if (cst_take_ring(&log->rings[first + index], key))
            return first + index;
    }
    return CST_RINGS;
}

/* Without a descriptor, the header's mapping can still be copied and slid along the file. */
static inline void *cst_map_ring(struct cst_view *view, uint64_t offset, uint64_t bytes)
{
    long copy;
    if (cst_is_log(view->fd, view->log))
        return cst_map(view->fd, offset, bytes);
    copy = CST_CALL(mremap, view->log, 0, bytes, CST_MREMAP_MAYMOVE);
    if (copy == -1)
        return NULL;
    if (CST_CALL(remap_file_pages, copy, bytes, 0, offset / getauxval(AT_PAGESZ)) == 0)
        return (void *)copy;
    CST_CALL(munmap, copy, bytes, 0, 0);
    return NULL;
}

/* Moves the writer to a ring of `size`, if one can be had. */
CST_OUT_OF_LINE void cst_change_ring(struct cst_writer *writer, uint32_t size)
{
    int saved_errno = errno;
    struct cst_view *view = writer->view;
    uint32_t index = cst_claim_ring(view->log, size, cst_thread_key(&writer->author));
    struct cst_entry *entries = index < CST_RINGS ? CST_LOAD(view->entries[index]) : NULL;
    if (index < CST_RINGS && !entries) {
        entries = (struct cst_entry *)cst_map_ring(view, cst_ring_offset(index),
                                                   cst_ring_capacity(size) * sizeof *entries);
        CST_STORE(view->entries[index], entries);
        if (!entries)
            CST_STORE(view->log->rings[index].owner, 0);
    }
    if (entries) {
        writer->ring = &view->log->rings[index];
        writer->entries = entries;
        writer->size = size;
        writer->mask = cst_ring_capacity(size) - 1;
    } else {
        writer->retry_ns = cst_now_ns() + CST_CHECK_PERIOD_NS / 10;
    }
    errno = saved_errno;
}

/* Differs between a process and the children that it forks, and is 0 until it has been set. */
static inline uint64_t cst_epoch(const struct cst_view *view)
{
    return view->epoch_is_pid ? (uint64_t)CST_CALL(getpid, 0, 0, 0, 0) : CST_LOAD(*view->epoch);
}

/* For a thread's first mark in this process and this log. */
CST_OUT_OF_LINE void cst_start_writer(struct cst_writer *writer, struct cst_view *view)
{
    int saved_errno = errno;
    uint64_t pids = CST_LOAD(view->last_pids);
    memset(writer, 0, sizeof *writer);
    writer->author.pid = (uint32_t)CST_CALL(getpid, 0, 0, 0, 0);
    writer->author.tid = (uint32_t)CST_CALL(gettid, 0, 0, 0, 0);
    writer->author.parent_pid = (uint32_t)CST_CALL(getppid, 0, 0, 0, 0);
    writer->author.pid_namespace = cst_pid_namespace();
    if ((uint32_t)pids != writer->author.pid) {
        pids = pids << 32 | writer->author.pid;
        CST_STORE(view->last_pids, pids);
    }
    writer->author.ancestor_pid = (uint32_t)(pids >> 32);
    (void)CST_SWAP(*view->epoch, 0, cst_now_ns());
    writer->epoch = cst_epoch(view);
    writer->view = view;
    errno = saved_errno;
}

/* ---- Writing ------------------------------------------------------------------------------- */

/* Stops all writers if no reader is left. A reader that arrives meanwhile makes the swap fail. */
CST_OUT_OF_LINE void cst_check_readers(const struct cst_writer *writer, uint64_t check_ns)
{
    int saved_errno = errno, watched;
    struct cst_log *log = writer->view->log;
    if (cst_is_log(writer->view->fd, log)) {
        uint64_t lock[4] = {CST_F_WRLCK, 0, 0, 0}; /* a struct flock for the whole file */
        watched = CST_CALL(fcntl, writer->view->fd, CST_F_GETLK, lock, 0) == 0 &&
                  (uint16_t)lock[0] != CST_F_UNLCK;
    } else {
        uint64_t watcher = CST_LOAD(log->watcher);
        watched = watcher && cst_same_namespace(watcher, cst_thread_key(&writer->author)) &&
                  !cst_has_ended(watcher);
    }
    if (watched)
        (void)CST_SWAP(log->check_ns, check_ns, cst_now_ns() + CST_CHECK_PERIOD_NS);
    else if (check_ns && CST_SWAP(log->check_ns, check_ns, 0))
        CST_ADD(log->pauses, 1);
    errno = saved_errno;
}

/* A name that is too long loses whole characters: UTF-8 continues one with bytes 10xxxxxx. */
static inline void cst_copy_name(char *copy, const char *name)
{
    size_t length;
    __asm__("" : "+r"(name)); /* or gcc, seeing a short literal, warns of the second loop */
    for (length = 0; length < CST_NAME_MAX && name[length]; length++)
        copy[length] = name[length];
    while (length > CST_NAME_MAX - 3 && (name[length] & 0xc0) == 0x80)
        length--;
    copy[length] = 0;
}

/* One call for 80 KiB is much cheaper than a fault for each page. Linux before 5.14 declines. */
CST_OUT_OF_LINE void cst_populate(struct cst_entry *entries)
{
    int saved_errno = errno;
    CST_CALL(madvise, entries, 1024 * sizeof *entries, CST_MADV_POPULATE_WRITE, 0);
    errno = saved_errno;
}

/* Where the next entry goes, or NULL. A thread that would overwrite an entry before readers had a
 * fair time to fetch it moves to a larger ring, so only busy threads take much memory. */
static inline struct cst_entry *cst_next_entry(struct cst_writer *writer, uint64_t *now_ns)
{
    uint64_t head = writer->ring ? CST_LOAD(writer->ring->head) : 0;
    int wants_ring =
        !writer->ring ||
        (head >= writer->mask && writer->size + 1 < CST_RING_SIZES &&
         *now_ns - writer->entries[(head + 1) & writer->mask].time_ns < CST_CHECK_PERIOD_NS);
    if (wants_ring && *now_ns >= writer->retry_ns) {
        cst_change_ring(writer, writer->ring ? writer->size + 1 : 0);
        head = writer->ring ? CST_LOAD(writer->ring->head) : 0;
        *now_ns = cst_now_ns();
    }
    if (writer->size && head % 1024 == 0 && head <= writer->mask)
        cst_populate(&writer->entries[head]);
    return writer->ring ? &writer->entries[head & writer->mask] : NULL;
}

static inline int cst_append(struct cst_writer *writer, struct cst_view *view, uint32_t kind,
                             const char *name, uint64_t id_high, uint64_t id_low)
{
    struct cst_log *log = view->log;
    struct cst_entry *entry;
    uint64_t now_ns, check_ns;
    if (writer->view != view || writer->epoch != cst_epoch(view))
        cst_start_writer(writer, view);
    now_ns = cst_now_ns();
    check_ns = CST_LOAD(log->check_ns);
    if (now_ns > check_ns || (!CST_LOAD(log->attached) && CST_ADD(log->early_marks, 1) >= 1000))
        cst_check_readers(writer, check_ns);
    entry = cst_next_entry(writer, &now_ns);
    if (!entry)
        return 0;
        /* A reader that sees part of this entry must also see the head that condemned the old one.
         * x86-64 keeps stores in order by itself. */
#ifdef __aarch64__
    __asm__ __volatile__("dmb ishst" : : : "memory");
#else
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
#endif
    entry->time_ns = now_ns;
    entry->author = writer->author;
    entry->kind = kind;
    entry->data.id[0] = id_high;
    entry->data.id[1] = id_low;
    if (name)
        cst_copy_name(entry->data.name, name);
    CST_STORE(writer->ring->head, CST_LOAD(writer->ring->head) + 1);
    return 1;
}

CST_OUT_OF_LINE void cst_write(struct cst_view *view, uint32_t kind, const char *name,
                               uint64_t id_high, uint64_t id_low)
{
    struct cst_thread *thread = &cst_v1_thread;
    uint32_t depth = thread->depth;
    thread->depth = depth + 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (depth >= sizeof thread->writers / sizeof thread->writers[0] ||
        !cst_append(&thread->writers[depth], view, kind, name, id_high, id_low))
        CST_ADD(view->log->dropped, 1);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->depth = depth;
}

/* All that an unwatched program runs: two loads and a countdown. */
static inline void cst_event(uint32_t kind, const char *name, uint64_t id_high, uint64_t id_low)
{
    struct cst_view *view = CST_LOAD(cst_v1_process.view);
    if (__builtin_expect(!view || !__atomic_load_n(&view->log->check_ns, __ATOMIC_RELAXED), 1)) {
        if (__builtin_expect(cst_v1_thread.calls_until_check-- != 0, 1))
            return;
        cst_open_log();
        view = CST_LOAD(cst_v1_process.view);
        if (!view || !CST_LOAD(view->log->check_ns))
            return;
    }
    cst_write(view, kind, name, id_high, id_low);
}

#ifdef __cplusplus
}
#endif

#else

static inline void cst_event(uint32_t kind, const char *name, uint64_t id_high, uint64_t id_low)
{
    (void)kind, (void)name, (void)id_high, (void)id_low;
}

#endif

static inline void cst_request_begin(uint64_t id)
{
    cst_event(CST_REQUEST_BEGIN, 0, 0, id);
}

static inline void cst_request_begin128(uint64_t id_high, uint64_t id_low)
{
    cst_event(CST_REQUEST_BEGIN, 0, id_high, id_low);
}

static inline void cst_request_end(void)
{
    cst_event(CST_REQUEST_END, 0, 0, 0);
}

static inline void cst_span_begin(const char *name)
{
    cst_event(CST_SPAN_BEGIN, name, 0, 0);
}

static inline void cst_span_end(void)
{
    cst_event(CST_SPAN_END, 0, 0, 0);
}

static inline void cst_mark(const char *name)
{
    cst_event(CST_POINT, name, 0, 0);
}

#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif

#endif
