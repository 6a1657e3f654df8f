#include "base/io/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/memory.h"

enum {
    STEM_MAX = NAME_MAX - sizeof ".4294967295.old-journal"
};

char *backup_name(const char *name, unsigned number)
{
    return number == 1 ? xasprintf("%.*s.old", STEM_MAX, name)
                       : xasprintf("%.*s.%u.old", STEM_MAX, name, number);
}

static int rename_without_replacing(int folder, const char *from, const char *to)
{
    if (renameat2(folder, from, folder, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS)
        return -1;
    /* Network and shared folders cannot check and rename in one step. */
    struct stat existing;
    if (fstatat(folder, to, &existing, AT_SYMLINK_NOFOLLOW) < 0)
        return renameat(folder, from, folder, to);
    errno = EEXIST;
    return -1;
}

int backup_rename(int folder, const char *from, const char *to)
{
    /* The journal goes first: once `from` is free, another run may make a journal of its own. */
    char *journal = xasprintf("%s-journal", from), *moved = xasprintf("%s-journal", to);
    struct stat status;
    bool has_journal = fstatat(folder, journal, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                       S_ISREG(status.st_mode) && status.st_size;
    int result = has_journal ? rename_without_replacing(folder, journal, moved) : 0;
    if (result == 0 && (result = rename_without_replacing(folder, from, to)) < 0 && has_journal) {
        int cause = errno;
        renameat(folder, moved, folder, journal);
        errno = cause;
    }
    free(journal);
    free(moved);
    return result;
}

char *backup_make(int folder, const char *name)
{
    for (unsigned number = 1;; number++) {
        char *backup = backup_name(name, number);
        if (backup_rename(folder, name, backup) == 0)
            return backup;
        free(backup);
        if (errno != EEXIST)
            return NULL;
    }
}
