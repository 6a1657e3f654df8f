#include "base/process/time_namespace.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/process/proc.h"

#define INITIAL_NAMESPACE UINT32_C(0xeffffffa) /* the kernel's PROC_TIME_INIT_INO */

static struct {
    uint32_t inode; /* 0 on a kernel without time namespaces */
    int64_t offset_ns;
} own;

static uint32_t inode_of(pid_t pid, const char *link)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/%s", pid, link);
    struct stat status;
    return stat(path, &status) == 0 ? (uint32_t)status.st_ino : 0;
}

uint32_t time_namespace_of(pid_t pid)
{
    return inode_of(pid, "time");
}

/* The first line is "monotonic SECONDS NANOSECONDS". Only the seconds can be negative. */
static bool parse_offset(char *content, int64_t *offset_ns)
{
    char *numbers = content ? strchr(content, ' ') : NULL;
    if (numbers) {
        int64_t seconds = strtoll(numbers, &numbers, 10);
        *offset_ns = seconds * (int64_t)NS_PER_S + strtoll(numbers, NULL, 10);
    }
    free(content);
    return numbers != NULL;
}

/* timens_offsets describes the namespace that a process's children will be in. After unshare(2)
 * that is not the process's own, whose offsets then have to come from an ancestor. */
static bool read_offset(pid_t pid, uint32_t inode, int64_t *offset_ns)
{
    *offset_ns = 0;
    if (inode == INITIAL_NAMESPACE)
        return true;
    while (pid && inode && inode_of(pid, "time_for_children") != inode)
        pid = proc_parent(pid);
    return pid && parse_offset(file_read("/proc/%d/timens_offsets", pid), offset_ns);
}

/* By /proc/self, since this /proc may be that of another PID namespace. */
static void read_own(void)
{
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof self - 1) < 0)
        return;
    pid_t pid = (pid_t)strtol(self, NULL, 10);
    own.inode = time_namespace_of(pid);
    read_offset(pid, own.inode, &own.offset_ns);
}

int64_t time_namespace_own_offset_ns(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_own);
    return own.offset_ns;
}

bool time_namespace_lead_ns(pid_t pid, int64_t *lead_ns)
{
    int64_t own_offset_ns = time_namespace_own_offset_ns(), offset_ns = own_offset_ns;
    uint32_t inode = own.inode ? time_namespace_of(pid) : 0;
    if (inode != own.inode && !read_offset(pid, inode, &offset_ns))
        return false;
    *lead_ns = offset_ns - own_offset_ns;
    return true;
}
