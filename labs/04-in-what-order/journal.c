/* A store that promises: once a commit is acknowledged, it survives a power cut.
 *
 * Each commit is written, synced and acknowledged. The careful store keeps that order. The hasty
 * one makes the same calls, but now and then acknowledges before it syncs. Each step is a system
 * call and also a mark, so it can be traced with root or without. The store's own record
 * goes to stdout as JSON.
 */
#include <cst.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "common.h"
#include "labkit/workload.h"

enum {
    HASTY_EVERY = 67
};

static int client[2];

static void write_to(int fd, const char *mark, long commit)
{
    cst_mark(mark);
    write_numbered(fd, commit);
}

static void sync_journal(void)
{
    if (fdatasync(JOURNAL_FD) < 0)
        err(1, "fdatasync");
    cst_mark("sync"); /* after the call: only its return makes the commit safe */
}

static void acknowledge(void)
{
    char reply[2];
    cst_mark("ack");
    if (send(client[0], "ok", 2, 0) < 0 || recv(client[1], reply, sizeof reply, 0) < 0)
        err(1, "cannot reach the client");
}

static void commit(long number, bool hasty, long debug_lines)
{
    for (long line = 0; line < debug_lines; line++)
        write_to(DEBUG_FD, "debug", number);
    write_to(JOURNAL_FD, "write", number);
    if (hasty) {
        acknowledge();
        sync_journal();
    } else {
        sync_journal();
        acknowledge();
    }
}

int main(int argc, char **argv)
{
    bool hasty = argc > 1 && strcmp(argv[1], "hasty") == 0;
    if (argc < 2 || argc > 4 || (!hasty && strcmp(argv[1], "careful") != 0))
        errx(2, "usage: lab-journal careful|hasty [COMMITS [DEBUG-LINES-PER-COMMIT]]");
    long commits = argc > 2 ? (long)number_argument(argv[2]) : 200;
    long debug_lines = argc > 3 ? (long)number_argument(argv[3]) : 0;
    open_files();
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, client) < 0)
        err(1, "socketpair");

    printf("{\"commits\": %ld, \"debug_lines\": %ld, \"early\": [", commits, commits * debug_lines);
    for (long number = 0; number < commits; number++) {
        bool early = hasty && number % HASTY_EVERY == 1;
        commit(number, early, debug_lines);
        if (early)
            printf("%s%ld", number > 1 ? ", " : "", number);
    }
    puts("]}");
    return 0;
}
