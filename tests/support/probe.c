/* Asks the kernel what this user may measure, so that a bug in cst cannot turn into a skipped test.
 *
 *     probe software | probe hardware | probe tracepoint
 *
 * Exits with 0 if such an event opens, and otherwise prints why not. */
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TRACEFS "/sys/kernel/tracing"
#define ID_PATH TRACEFS "/events/syscalls/sys_enter_getppid/id"

static void fail(const char *what)
{
    perror(what);
    exit(1);
}

static unsigned long tracepoint_id(void)
{
    if (access(ID_PATH, R_OK) < 0 &&
        (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
         mount("tracefs", TRACEFS, "tracefs", 0, NULL) < 0))
        fail("tracefs");
    char line[32];
    FILE *file = fopen(ID_PATH, "re");
    if (!file || !fgets(line, sizeof line, file))
        fail(ID_PATH);
    fclose(file);
    return strtoul(line, NULL, 10);
}

int main(int argc, char **argv)
{
    struct perf_event_attr attr = {.size = sizeof attr, .exclude_kernel = 1, .exclude_hv = 1};
    const char *kind = argc == 2 ? argv[1] : "";
    if (strcmp(kind, "software") == 0) {
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_TASK_CLOCK;
    } else if (strcmp(kind, "hardware") == 0) {
        attr.type = PERF_TYPE_HARDWARE;
        attr.config = PERF_COUNT_HW_INSTRUCTIONS;
    } else if (strcmp(kind, "tracepoint") == 0) {
        attr.type = PERF_TYPE_TRACEPOINT;
        attr.config = tracepoint_id();
        attr.exclude_kernel = 0;
    } else {
        fputs("usage: probe software|hardware|tracepoint\n", stderr);
        return 2;
    }
    if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0)
        fail("perf_event_open");
    return 0;
}
