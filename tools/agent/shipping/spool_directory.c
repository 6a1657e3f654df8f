/* Where a spool lies, and who owns it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "agent/shipping/spool_files.h"
#include "base/io/file.h"
#include "base/io/trust.h"

/* Makes the directory if need be, and opens it. */
static int make_one(const char *path, const char *subject, struct error *error)
{
    struct place place;
    if (trust_find(&place, path, subject, error) < 0)
        return -1;
    const char *name = *path_basename(place.path) ? path_basename(place.path) : ".";
    int fd = mkdirat(place.directory, name, 0700) == 0 || errno == EEXIST
                 ? openat(place.directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        error_errno(error, "%s", subject);
    place_free(&place);
    return fd;
}

static int make_with_parents(const char *directory, struct error *error)
{
    char *path = xstrdup(directory), *subject = xasprintf("cannot make the spool %s", directory);
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int parent = make_one(path, subject, error);
        if (parent >= 0)
            close(parent);
        *slash = '/';
    }
    int fd = make_one(path, subject, error);
    free(subject);
    free(path);
    return fd;
}

static int take(int fd, const char *directory, struct error *error)
{
    int locked = flock(fd, LOCK_EX | LOCK_NB);
    if (locked && errno != EWOULDBLOCK)
        return error_errno(error, "cannot lock the spool %s", directory);
    struct stat status;
    if (fstat(fd, &status) || faccessat(fd, ".", W_OK | X_OK, AT_EACCESS))
        return error_errno(error, "cannot write to the spool %s", directory);
    if (status.st_uid != geteuid() || status.st_mode & S_IWOTH)
        return error_set(error, EPERM,
                         "the spool %s is another user's, or anyone may write to it. Name a new "
                         "directory, and it will be made",
                         directory);
    /* No links: its last owner removed it just after it was opened here. */
    if (locked || !status.st_nlink)
        return error_set(error, EBUSY, "another agent is using the spool %s. Each needs its own",
                         directory);
    return 0;
}

int spool_directory_claim(const char *directory, struct error *error)
{
    int fd = make_with_parents(directory, error);
    if (fd < 0)
        return -1;
    if (take(fd, directory, error) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

/* The places to try, in turn. NULL after the last. */
static char *default_place(unsigned choice)
{
    /* The first is systemd's, for a unit with StateDirectory=. */
    static const char *const places[][2] = {{"STATE_DIRECTORY", "/spool/"},
                                            {"XDG_STATE_HOME", "/cst/spool/"},
                                            {"HOME", "/.local/state/cst/spool/"}};
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        const char *base = getenv(places[i][0]);
        if (base && *base == '/' && choice-- == 0)
            return xasprintf("%.*s%s", (int)strcspn(base, ":"), base, places[i][1]);
    }
    return choice ? NULL : xasprintf("/var/tmp/cst-spool-%u-", geteuid());
}

/* Agents that are alike in server and name each take the first directory that is free. */
static struct spool *open_free_one(const char *place, uint64_t hash, uint64_t limit_bytes,
                                   struct error *error)
{
    for (unsigned number = 1;; number++) {
        char *directory = xasprintf("%s%016" PRIx64 "-%u", place, hash, number);
        struct spool *spool = spool_open(directory, limit_bytes, error);
        free(directory);
        if (spool || error->code != EBUSY || number == 1000)
            return spool;
    }
}

struct spool *spool_open_default(const char *server, const char *name, uint64_t limit_bytes,
                                 struct error *error)
{
    uint64_t hash = XXH64(name, strlen(name), XXH64(server, strlen(server), 0));
    struct spool *spool = NULL;
    char *place;
    for (unsigned choice = 0; !spool && (place = default_place(choice)); choice++) {
        spool = open_free_one(place, hash, limit_bytes, error);
        free(place);
    }
    return spool;
}
