#include "annotate/listing/source_text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io/text_file.h"
#include "base/io/trust.h"

enum {
    TAB_COLUMNS = 8,
    SOURCE_BYTES_MAX = 64 << 20,
};

/* Files of /proc claim to be regular and empty, and reading some never ends. */
static bool may_be_source(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_size > 0 && status->st_size <= SOURCE_BYTES_MAX;
}

/* Whoever wrote the debug information chose the path, so root reads it with that user's rights. The
 * whole path is walked, since the current directory may lie inside one that is closed to them. */
static int open_for(uid_t author, const char *path)
{
    if (geteuid() != 0 || author == 0)
        return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char *whole = realpath(path, NULL);
    int fd = whole ? trust_open_as(author, whole, O_NONBLOCK) : -1;
    free(whole);
    return fd;
}

/* Merely opening a device can set it going, so the path is looked at first. */
static FILE *open_regular(uid_t author, const char *path, struct stat *status)
{
    if (stat(path, status) != 0 || !may_be_source(status))
        return NULL;
    int fd = open_for(author, path);
    FILE *stream =
        fd >= 0 && fstat(fd, status) == 0 && may_be_source(status) ? fdopen(fd, "r") : NULL;
    if (!stream && fd >= 0)
        close(fd);
    return stream;
}

/* `name` is as the debug information has it, and `built` is where that was when it was compiled. */
static FILE *open_source(const struct source_texts *texts, uid_t author, const char *name,
                         const char *built, struct stat *status)
{
    for (const char *end = name; end; end = strchr(end + 1, '/')) {
        for (size_t i = 0; i < texts->directory_count; i++) {
            char *path = xasprintf("%s/%s", texts->directories[i], end);
            FILE *stream = open_regular(author, path, status);
            free(path);
            if (stream)
                return stream;
        }
    }
    return open_regular(author, built, status) ?: open_regular(author, name, status);
}

static char *printable_line(const char *at, const char *end)
{
    struct text line = {0};
    for (const char *tab; (tab = memchr(at, '\t', (size_t)(end - at))); at = tab + 1) {
        text_add_printable(&line, at, (size_t)(tab - at));
        text_printf(&line, "%*s", (int)(TAB_COLUMNS - line.length % TAB_COLUMNS), "");
    }
    text_add_printable(&line, at, (size_t)(end - at));
    return line.bytes ?: xstrdup("");
}

static void read_lines(struct source_text *source, FILE *stream, const char *shown_name,
                       struct notes *notes)
{
    struct text_file file;
    struct error error;
    int status = text_file_open(&file, stream, shown_name, &error);
    while (status >= 0 && (status = text_file_next(&file, &error)) > 0)
        vector_push(&source->lines, printable_line(file.at, file.end));
    if (status < 0)
        notes_add(notes, "Not shown: the source in %s, which is not text.", shown_name);
    text_file_close(&file);
}

static bool is_newer(const struct stat *source, const char *binary)
{
    struct stat built;
    return binary && stat(binary, &built) == 0 &&
           (COMPARE(source->st_mtim.tv_sec, built.st_mtim.tv_sec)
                ?: COMPARE(source->st_mtim.tv_nsec, built.st_mtim.tv_nsec)) > 0;
}

/* One note says it of all: a library's function may come from dozens of headers. */
static bool has_missed(const struct source_texts *texts)
{
    vector_each (file, &texts->files)
        if (!file->lines.count)
            return true;
    return false;
}

static const struct source_text *load(struct source_texts *texts, const struct listing *listing,
                                      const char *name, const char *built)
{
    struct source_text source = {.path = xstrdup(built)};
    char *shown = printable_line(name, name + strlen(name));
    struct stat status;
    FILE *stream = open_source(texts, listing->author, name, built, &status);
    if (stream) {
        read_lines(&source, stream, shown, texts->notes);
        fclose(stream);
        if (is_newer(&status, listing->path))
            notes_add(texts->notes,
                      "%s is newer than the binary, so the lines shown may not be those that were "
                      "compiled.",
                      shown);
    } else if (!has_missed(texts) && geteuid() == 0 && listing->author) {
        notes_add(texts->notes,
                  "Not shown: source that could not be read, such as %s. The binary is another "
                  "user's, so only what that user may read is shown. --source-dir DIR says where "
                  "it is.",
                  shown);
    } else if (!has_missed(texts)) {
        notes_add(texts->notes,
                  "Not shown: source that could not be read, such as %s. --source-dir DIR says "
                  "where it is.",
                  shown);
    }
    free(shown);
    vector_push(&texts->files, source);
    return &texts->files.items[texts->files.count - 1];
}

const char *source_texts_line(struct source_texts *texts, const struct listing *listing,
                              struct source_line line)
{
    if (!line.file || !line.line)
        return NULL;
    const char *name = stack_table_string(listing->table, line.file);
    char *built = *name != '/' && listing->build_directory
                      ? xasprintf("%s/%s", listing->build_directory, name)
                      : xstrdup(name);
    const struct source_text *source = NULL;
    vector_each (file, &texts->files)
        if (strcmp(file->path, built) == 0)
            source = file;
    source = source ?: load(texts, listing, name, built);
    free(built);
    return line.line <= source->lines.count ? source->lines.items[line.line - 1] : NULL;
}

void source_texts_free(struct source_texts *texts)
{
    vector_each (file, &texts->files) {
        vector_each (line, &file->lines)
            free(*line);
        vector_free(&file->lines);
        free(file->path);
    }
    vector_free(&texts->files);
}
