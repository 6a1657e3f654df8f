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

static int rename_without_replacing(int directory, const char *from, const char *to)
{
    if (renameat2(directory, from, directory, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS)
        return -1;
    /* Network and shared directories cannot check and rename in one step. */
    struct stat existing;
    if (fstatat(directory, to, &existing, AT_SYMLINK_NOFOLLOW) < 0)
        return renameat(directory, from, directory, to);
    errno = EEXIST;
    return -1;
}

int backup_rename(int directory, const char *from, const char *to)
{
    /* The journal goes first: once `from` is free, another run may make a journal of its own. */
    char *journal = xasprintf("%s-journal", from), *moved = xasprintf("%s-journal", to);
    struct stat status;
    bool has_journal = fstatat(directory, journal, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                       S_ISREG(status.st_mode) && status.st_size;
    int result = has_journal ? rename_without_replacing(directory, journal, moved) : 0;
    if (result == 0 && (result = rename_without_replacing(directory, from, to)) < 0 &&
        has_journal) {
        int cause = errno;
        renameat(directory, moved, directory, journal);
        errno = cause;
    }
    free(journal);
    free(moved);
    return result;
}

char *backup_make(int directory, const char *name)
{
    for (unsigned number = 1;; number++) {
        char *backup = backup_name(name, number);
        if (backup_rename(directory, name, backup) == 0)
            return backup;
        free(backup);
        if (errno != EEXIST)
            return NULL;
    }
}
