#include "stacks/symbols/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>
#ifdef HAVE_LIBDEBUGINFOD
#include <elfutils/debuginfod.h>
#endif

#include "base/clock.h"
#include "base/io/file.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

/* The CRC-32 of .gnu_debuglink. */
static uint32_t checksum(int fd)
{
    uint32_t table[256], sum = UINT32_MAX;
    for (uint32_t i = 0; i < 256; i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
    }
    uint8_t block[16384];
    ssize_t size;
    for (off_t at = 0; (size = pread(fd, block, sizeof block, at)) > 0; at += size)
        for (ssize_t i = 0; i < size; i++)
            sum = table[(sum ^ block[i]) & 0xff] ^ sum >> 8;
    return ~sum;
}

/* Frees `path`. The checksum decides only where there is no build id. */
static struct elf_file *open_matching(char *path, const char *build_id, uint32_t sum)
{
    struct elf_file *file = elf_file_open(path);
    free(path);
    GElf_Shdr header;
    if (file && strcmp(file->build_id, build_id) == 0 && (*build_id || checksum(file->fd) == sum) &&
        (elf_file_section(file, ".symtab", &header) || elf_file_has_dwarf(file) ||
         elf_file_section(file, ".debug_str", &header)))
        return file;
    elf_file_close(file);
    return NULL;
}

static struct elf_file *by_build_id(const char *build_id, const char *root)
{
    if (!*build_id)
        return NULL;
    return open_matching(
        xasprintf("%s" DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", root, build_id, build_id + 2),
        build_id, 0);
}

static struct elf_file *by_link(const struct elf_file *file, const char *path, const char *root)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_DIRECTORY, ""}};
    GElf_Word sum;
    const char *link = dwelf_elf_gnu_debuglink(file->elf, &sum);
    int directory_length = (int)(path_basename(path) - path);
    struct elf_file *found = NULL;
    for (size_t i = 0; link && !found && i < ARRAY_LENGTH(places); i++)
        found = open_matching(xasprintf("%s%s%.*s%s%s", root, places[i][0], directory_length, path,
                                        places[i][1], link),
                              file->build_id, sum);
    return found;
}

struct elf_file *debug_file_find(const struct elf_file *file, const char *path, const char *root)
{
    struct elf_file *found = by_build_id(file->build_id, root) ?: by_link(file, path, root);
    if (!found && *root)
        found = by_build_id(file->build_id, "") ?: by_link(file, path, "");
    return found;
}

struct elf_file *debug_file_find_shared(const struct elf_file *debug, const char *link,
                                        const char *build_id, const char *root)
{
    struct elf_file *found = by_build_id(build_id, root) ?: by_build_id(build_id, "");
    if (found)
        return found;
    char own_path[PATH_MAX] = "", *descriptor = xasprintf("/proc/self/fd/%d", debug->fd);
    bool relative = *link != '/' && readlink(descriptor, own_path, sizeof own_path - 1) > 0;
    free(descriptor);
    int directory_length = relative ? (int)(path_basename(own_path) - own_path) : 0;
    return open_matching(xasprintf("%s%.*s%s", root, directory_length, own_path, link), build_id, 0)
               ?: open_matching(xasprintf("%.*s%s", directory_length, own_path, link), build_id, 0);
}

bool debug_file_can_download(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && servers[strspn(servers, " ")];
}

#ifdef HAVE_LIBDEBUGINFOD
/* The library brings in curl and TLS, which take longer to load than most runs take to name. */
static void *library;
#define DEBUGINFOD(function) \
    ((__typeof__(&debuginfod_##function))dlsym(library, "debuginfod_" #function))

static int past_deadline(debuginfod_client *client, long done UNUSED, long total UNUSED)
{
    _Atomic uint64_t *deadline_ns = DEBUGINFOD(get_user_data)(client);
    return clock_now_ns() > *deadline_ns;
}

struct elf_file *debug_file_download(const char *build_id, _Atomic uint64_t *deadline_ns)
{
    if (clock_now_ns() > *deadline_ns)
        return NULL;
    library = library ?: dlopen("libdebuginfod.so.1", RTLD_NOW);
    debuginfod_client *client = library ? DEBUGINFOD(begin)() : NULL;
    if (!client)
        return NULL;
    DEBUGINFOD(set_user_data)(client, (void *)deadline_ns);
    DEBUGINFOD(set_progressfn)(client, past_deadline);
    char *path = NULL;
    int fd = DEBUGINFOD(find_debuginfo)(client, (const unsigned char *)build_id, 0, &path);
    DEBUGINFOD(end)(client);
    if (fd < 0)
        return NULL;
    close(fd);
    return open_matching(path, build_id, 0);
}
#else
struct elf_file *debug_file_download(const char *build_id UNUSED,
                                     _Atomic uint64_t *deadline_ns UNUSED)
{
    return NULL;
}
#endif
