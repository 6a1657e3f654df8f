#include "annotate/callgrind/copies.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/process/child.h"
#include "core/elf_file.h"

/* Spoils the section's name, so that everything else stays in its place. */
static bool hide_section(const struct elf_file *file, const char *name, int copy_fd)
{
    GElf_Shdr section, names;
    size_t index;
    if (!elf_file_section(file, name, &section))
        return true;
    return elf_getshdrstrndx(file->elf, &index) == 0 &&
           gelf_getshdr(elf_getscn(file->elf, index), &names) &&
           pwrite(copy_fd, "_", 1, (off_t)(names.sh_offset + section.sh_name)) == 1;
}

static bool write_copy(const struct elf_file *file, const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    if (fd < 0)
        return false;
    off_t offset = 0;
    while (sendfile(fd, file->fd, &offset, (size_t)file->status.st_size) > 0)
        continue;
    bool done = offset == file->status.st_size && hide_section(file, ".debug_info", fd) &&
                hide_section(file, ".gnu_debuglink", fd);
    return close(fd) == 0 && done;
}

static const char *dynamic_string(const struct elf_file *file, int64_t tag)
{
    GElf_Shdr header;
    GElf_Dyn entry;
    Elf_Data *data = elf_file_data(file, ".dynamic", &header);
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        if (entry.d_tag == tag)
            return elf_strptr(file->elf, header.sh_link, entry.d_un.d_val);
    }
    return NULL;
}

/* A file may look for libraries beside itself, where its copy is not. */
static void add_origins(struct text *library_path, const char *original, const char *search)
{
    int directory_length = (int)(path_basename(original) - original);
    while (search && (search = strstr(search, "ORIGIN"))) {
        search += strlen("ORIGIN");
        search += *search == '}';
        text_printf(library_path, ":%.*s%.*s", directory_length, original,
                    (int)strcspn(search, ":"), search);
    }
}

static int make_copy(const char *original, const char *directory, struct text *library_path,
                     struct error *error)
{
    struct elf_file *file = elf_file_open(original);
    if (!file)
        return error_set(error, 0, "cannot read %s", original);
    char *path = xasprintf("%s/%s", directory, path_basename(original));
    int result = write_copy(file, path) ? 0 : error_errno(error, "cannot write %s", path);
    const char *soname = dynamic_string(file, DT_SONAME);
    if (result == 0 && soname && strcmp(path_basename(soname), path_basename(path)) != 0) {
        char *alias = xasprintf("%s/%s", directory, path_basename(soname));
        result = symlink(path, alias) == 0 ? 0 : error_errno(error, "cannot write %s", alias);
        free(alias);
    }
    add_origins(library_path, original, dynamic_string(file, DT_RUNPATH));
    add_origins(library_path, original, dynamic_string(file, DT_RPATH));
    free(path);
    elf_file_close(file);
    return result;
}

int simulation_copies_make(const struct unreadable_files *files, const char *directory,
                           struct text *library_path, struct error *error)
{
    const char *inherited = getenv("LD_LIBRARY_PATH");
    text_add(library_path, directory);
    if (inherited && *inherited)
        text_printf(library_path, ":%s", inherited);
    vector_each (path, &files->paths) {
        if (make_copy(*path, directory, library_path, error) < 0)
            return -1;
    }
    return 0;
}

const char *simulation_copies_original(const struct unreadable_files *files, const char *directory,
                                       const char *path)
{
    vector_each (original, &files->paths) {
        if (has_prefix(path, directory) &&
            strcmp(path_basename(path), path_basename(*original)) == 0)
            return *original;
    }
    return path;
}

static bool word_names(const char *word, const char *path)
{
    char *found = strchr(word, '/') ? NULL : child_find_program(word);
    char *real = realpath(found ? found : word, NULL);
    bool same = real && strcmp(real, path) == 0;
    free(found);
    free(real);
    return same;
}

char *simulation_copies_word(const struct unreadable_files *files, const char *directory,
                             const char *word)
{
    vector_each (original, &files->paths) {
        if (word_names(word, *original))
            return xasprintf("%s/%s", directory, path_basename(*original));
    }
    return xstrdup(word);
}

bool simulation_copies_can_replace(const char *path, char *const *argv)
{
    while (*argv && !word_names(*argv, path))
        argv++;
    return *argv || strstr(path_basename(path), ".so");
}
