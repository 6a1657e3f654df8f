#include "stacks/symbols/jit_map.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/process/proc.h"

enum {
    CLOCK_SLACK_S = 2, /* for the rounding of start times and of files' times */
    START_TIME_FIELD = 22
};

static void read_identity(struct jit_map *map, int pid)
{
    char *status = file_read("/proc/%d/status", pid);
    uint64_t uid;
    if (status && file_field(status, "Uid:", &uid))
        map->owner = (uid_t)uid;
    free(status);
    map->pid = proc_inner_tid(pid, pid) ?: pid;
}

static void read_start_time(struct jit_map *map, int pid)
{
    char *line = file_read("/proc/%d/stat", pid);
    const char *field = line ? strrchr(line, ')') : NULL;
    for (int i = 2; field && i < START_TIME_FIELD; i++)
        field = strchr(field + 1, ' ');
    struct timespec uptime;
    if (field && clock_gettime(CLOCK_BOOTTIME, &uptime) == 0) {
        /* A start before the zero of a time namespace's clock is a negative number, wrapped. */
        int64_t start_ns = (int64_t)(strtoull(field, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK)));
        map->started_s = time(NULL) - uptime.tv_sec + start_ns / (int64_t)NS_PER_S;
    }
    free(line);
}

struct jit_map *jit_map_new(int pid, time_t wall_s)
{
    struct jit_map *map = xcalloc(1, sizeof *map);
    *map = (struct jit_map){.pid = pid, .owner = geteuid(), .started_s = wall_s};
    target_directory_hold(&map->directory, pid, "/tmp");
    read_identity(map, pid);
    read_start_time(map, pid);
    return map;
}

void jit_map_free(struct jit_map *map)
{
    if (!map)
        return;
    target_directory_release(&map->directory);
    symbols_free(&map->symbols);
    vector_free(&map->reach);
    free(map);
}

static int compare_starts(const void *first, const void *second)
{
    return COMPARE(((const struct symbol *)first)->start, ((const struct symbol *)second)->start);
}

/* Drops what does not fit. The file may grow while it is read, so `left` counts its bytes down. */
static bool read_line(FILE *stream, char line[JIT_LINE_BYTES_MAX + 1], size_t *left)
{
    size_t length = 0;
    int byte = EOF;
    while (*left && (byte = getc_unlocked(stream)) != EOF) {
        --*left;
        if (byte == '\n')
            break;
        if (length < JIT_LINE_BYTES_MAX)
            line[length++] = (char)byte;
    }
    line[length] = '\0';
    return length || byte == '\n';
}

void jit_map_read(struct jit_map *map, FILE *stream)
{
    symbols_free(&map->symbols);
    char *line = xmalloc(JIT_LINE_BYTES_MAX + 1), *size_text, *name;
    size_t left = JIT_MAP_BYTES_MAX;
    for (int number = 0; read_line(stream, line, &left); number++) {
        uint64_t start = strtoull(line, &size_text, 16), size = strtoull(size_text, &name, 16);
        if (*size_text != ' ' || *name != ' ' || start + size <= start)
            continue;
        name += strspn(name, " ");
        name[strcspn(name, "\r")] = '\0';
        if (*name)
            symbols_add(&map->symbols, start, start + size, name, number);
    }
    free(line);
    vector_sort(&map->symbols.list, compare_starts);
    map->reach.count = 0;
    uint64_t reach = 0;
    vector_each (symbol, &map->symbols.list) {
        reach = symbol->end > reach ? symbol->end : reach;
        vector_push(&map->reach, reach);
    }
}

static const char *reason_to_refuse(const struct jit_map *map, const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return "is not a regular file";
    if (status->st_uid != map->owner && status->st_uid != 0 && status->st_uid != geteuid())
        return "belongs to another user";
    if (status->st_size > JIT_MAP_BYTES_MAX)
        return "exceeds the limit of 1 GiB";
    return status->st_mtime + CLOCK_SLACK_S < map->started_s ? "is older than the process" : NULL;
}

static void read_checked(struct jit_map *map, const char *path, const struct stat *checked)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    FILE *stream = NULL;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == checked->st_ino &&
        !reason_to_refuse(map, &status))
        stream = fdopen(fd, "r");
    if (!stream) {
        map->refusal = "cannot be read";
        if (fd >= 0)
            close(fd);
        return;
    }
    map->status = status;
    jit_map_read(map, stream);
    fclose(stream);
}

void jit_map_refresh(struct jit_map *map)
{
    char *path = xasprintf("%s/perf-%d.map", map->directory.path, map->pid);
    struct stat status;
    if (lstat(path, &status) == 0 && !(map->refusal = reason_to_refuse(map, &status)) &&
        (status.st_size != map->status.st_size || status.st_mtime != map->status.st_mtime))
        read_checked(map, path, &status);
    free(path);
}

const char *jit_map_find(const struct jit_map *map, uint64_t address)
{
    const struct symbol *list = map->symbols.list.items, *latest = NULL;
    for (size_t i = symbols_count_up_to(&map->symbols, address);
         i > 0 && map->reach.items[i - 1] > address; i--)
        if (address < list[i - 1].end && (!latest || list[i - 1].rank > latest->rank))
            latest = &list[i - 1];
    return latest ? symbols_name(&map->symbols, latest) : NULL;
}
