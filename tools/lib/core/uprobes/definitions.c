#include "core/uprobes/definitions.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/process/helper.h"
#include "core/tracepoints/tracefs_root.h"

#define GROUP_PREFIX "cst_probe_"

enum {
    BUSY_PAUSE_US = 50000,
    BUSY_TRIES = 6000 /* five minutes: the kernel releases a dead process's events one by one */
};

struct probe_definitions {
    int fd; /* of uprobe_events; it holds the lock */
    uint64_t number;
    unsigned defined;
    bool can_append; /* one tracepoint may have several sites, from Linux 5.4 */
};

/* O_TRUNC would remove everybody's definitions. */
static int open_definitions(struct error *error)
{
    const char *root = tracefs_root(error);
    if (!root)
        return -1;
    char *path = xasprintf("%s/uprobe_events", root);
    int fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        error_set(error, ENOENT, "this kernel has no uprobes (CONFIG_UPROBE_EVENTS).");
    else if (fd < 0)
        error_errno(error, "cannot write to uprobe_events in tracefs");
    free(path);
    return fd;
}

int probe_definitions_check(struct error *error)
{
    int fd = open_definitions(error);
    return fd < 0 ? -1 : close(fd);
}

static struct flock lock_of(uint64_t number)
{
    return (struct flock){.l_type = F_WRLCK, .l_start = (off_t)number, .l_len = 1};
}

static bool has_other_owner(int fd, uint64_t number)
{
    struct flock lock = lock_of(number);
    return fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

static void read_all(int fd, struct text *content)
{
    char block[4096];
    for (ssize_t size; (size = pread(fd, block, sizeof block, (off_t)content->length)) > 0;)
        text_add_bytes(content, block, (size_t)size);
}

/* Removes the sets that nobody else owns. Lines read "p:cst_probe_NUMBER/NAME PATH:OFFSET". Returns
 * false if some of the set `own` remains: the kernel keeps a definition while it has events. */
static bool remove_unowned(int fd, uint64_t own)
{
    struct text content = {0};
    read_all(fd, &content);
    bool removed = true;
    for (char *rest = content.bytes, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *name = strsep(&line, " ");
        if (!name || !has_prefix(name, GROUP_PREFIX))
            continue;
        uint64_t number = strtoull(name + strlen(GROUP_PREFIX), NULL, 16);
        if (!has_other_owner(fd, number) && dprintf(fd, "-:%s\n", name) < 0 && errno == EBUSY)
            removed &= number != own;
    }
    text_free(&content);
    return removed;
}

static _Noreturn void remove_after_owner(int fd, uint64_t number)
{
    helper_settle_in("cst-unprobe", &fd, 1);
    if (chdir("/") < 0) /* or it would keep a file system from being unmounted */
        _exit(1);
    struct flock lock = lock_of(number);
    fcntl(fd, F_OFD_SETLKW, &lock);
    for (int tries = 0; !remove_unowned(fd, number) && tries < BUSY_TRIES; tries++)
        usleep(BUSY_PAUSE_US);
    _exit(0);
}

/* The remover is a grandchild whose parent ends at once, so it is nobody's to wait for. */
static int start_remover(uint64_t number, struct error *error)
{
    int fd = open_definitions(error);
    if (fd < 0)
        return -1;
    pid_t child = fork();
    if (child == 0) {
        setsid(); /* from here on, killing cst's process group spares the remover */
        if (fork() == 0)
            remove_after_owner(fd, number);
        _exit(0);
    }
    if (child < 0)
        error_errno(error, "cannot start the process that removes probes");
    else
        waitpid(child, NULL, 0);
    close(fd);
    return child < 0 ? -1 : 0;
}

static int take_number(struct probe_definitions *definitions, struct error *error)
{
    if (getrandom(&definitions->number, sizeof definitions->number, 0) < 0)
        return error_errno(error, "cannot name the probes");
    definitions->number >>= 2; /* a file's offsets are signed */
    struct flock lock = lock_of(definitions->number);
    if (fcntl(definitions->fd, F_OFD_SETLK, &lock) < 0)
        return error_errno(error, "cannot lock uprobe_events in tracefs");
    return 0;
}

struct probe_definitions *probe_definitions_new(struct error *error)
{
    struct probe_definitions *definitions = xcalloc(1, sizeof *definitions);
    definitions->fd = open_definitions(error);
    if (definitions->fd < 0 || take_number(definitions, error) < 0 ||
        start_remover(definitions->number, error) < 0) {
        probe_definitions_free(definitions);
        return NULL;
    }
    remove_unowned(definitions->fd, definitions->number);
    char *manual = file_read("%s/README", tracefs_root(error));
    definitions->can_append = manual && strstr(manual, "Create/append/");
    free(manual);
    return definitions;
}

/* The file is named by a descriptor, since a definition cannot quote a space in a path. */
static int define_site(const struct probe_definitions *definitions, const char *name, int file_fd,
                       const struct probe_site *site)
{
    char semaphore[32] = "";
    if (site->semaphore_offset)
        snprintf(semaphore, sizeof semaphore, "(0x%" PRIx64 ")", site->semaphore_offset);
    return dprintf(definitions->fd, "%c:%s /proc/self/fd/%d:0x%" PRIx64 "%s\n",
                   site->exit == EXIT_TRAMPOLINE ? 'r' : 'p', name, file_fd, site->offset,
                   semaphore);
}

/* Every tracepoint costs a descriptor for each thread and CPU, so sites share one unless a record
 * has to tell them apart. A USDT probe's arguments are in other places at each site. */
static size_t first_alike(const struct probe_definitions *definitions, const struct probe *probe,
                          size_t site)
{
    if (!definitions->can_append || probe->kind == PROBE_USDT)
        return site;
    const struct probe_site *sites = probe->sites.items;
    size_t first = 0;
    while (sites[first].exit != sites[site].exit || sites[first].in_callee != sites[site].in_callee)
        first++;
    return first;
}

static int add_tracepoint(const char *name, size_t site, struct probe_tracepoint_list *list,
                          struct error *error)
{
    char *id = file_read("%s/events/%s/id", tracefs_root(error), name);
    if (!id)
        return -1;
    vector_push(&list->tracepoints, (struct probe_tracepoint){strtoull(id, NULL, 10), site});
    free(id);
    return 0;
}

int probe_definitions_add(struct probe_definitions *definitions, const struct probe *probe,
                          struct probe_tracepoint_list *list, struct error *error)
{
    int file_fd = open(probe->path, O_PATH | O_CLOEXEC), result = file_fd;
    definitions->defined++;
    for (size_t site = 0; site < probe->sites.count && result >= 0; site++) {
        size_t first = first_alike(definitions, probe, site);
        char name[64];
        snprintf(name, sizeof name, GROUP_PREFIX "%" PRIx64 "/p%u_%zu", definitions->number,
                 definitions->defined, first);
        result = define_site(definitions, name, file_fd, &probe->sites.items[site]);
        if (result >= 0 && first == site)
            result = add_tracepoint(name, site, list, error);
    }
    if (result < 0)
        error_errno(error, "cannot define a probe on %s in %s", probe->name, probe->path);
    if (file_fd >= 0)
        close(file_fd);
    return result < 0 ? -1 : 0;
}

void probe_definitions_free(struct probe_definitions *definitions)
{
    if (definitions && definitions->fd >= 0) {
        remove_unowned(definitions->fd, definitions->number);
        close(definitions->fd);
    }
    free(definitions);
}
