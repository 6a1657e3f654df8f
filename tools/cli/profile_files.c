#include "cli/profile_files.h"

#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "profile/folded.h"
#include "profile/summary.h"

typedef void profile_writer(const struct profile *profile, FILE *stream);

static void write_summary(const struct profile *profile, FILE *stream)
{
    json_write(summary_json(profile), stream);
}

static profile_writer *writer_for(const char *name)
{
    static const struct {
        const char *extension;
        profile_writer *write;
    } formats[] = {
        {".folded", folded_write},
        {".collapsed", folded_write},
        {".txt", folded_write},
        {".json", write_summary},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++)
        if (has_extension(name, formats[i].extension))
            return formats[i].write;
    return strchr(path_basename(name), '.') ? NULL : folded_write; /* "-", /dev/stdout */
}

static int add_file(struct profile_files *files, const char *name, profile_writer *write,
                    struct error *error)
{
    if (!write)
        return error_usage(error, "cannot tell the format of '%s': end it in .folded", name);
    struct profile_file *file = xcalloc(1, sizeof *file);
    file->write = write;
    vector_push(&files->files, file);
    return outfile_open(&file->file, name, OUTFILE_WHOLE, error);
}

int profile_files_open(struct profile_files *files, const struct string_list *names,
                       const char *summary, struct error *error)
{
    vector_each (name, &names->strings)
        if (add_file(files, *name, writer_for(*name), error) < 0)
            return -1;
    return summary ? add_file(files, summary, write_summary, error) : 0;
}

void profile_files_prepare(const struct profile_files *files, struct profile *profile)
{
    vector_each (file, &files->files)
        profile->keeps_time |= has_extension((*file)->file.name, ".html");
}

int profile_files_write(struct profile_files *files, const struct profile *profile,
                        struct error *error)
{
    int result = 0;
    vector_each (each, &files->files) {
        struct profile_file *file = *each;
        struct error later;
        file->write(profile, file->file.stream);
        file->written = outfile_commit(&file->file, result == 0 ? error : &later) == 0;
        result = file->written ? result : -1;
    }
    return result;
}

void profile_files_close(struct profile_files *files)
{
    vector_each (file, &files->files) {
        outfile_discard(&(*file)->file);
        free(*file);
    }
    vector_free(&files->files);
}

static bool is_stdout(const char *name)
{
    return strcmp(name, "-") == 0 || strcmp(name, "/dev/stdout") == 0;
}

bool profile_files_use_stdout(const struct profile_files *files)
{
    vector_each (file, &files->files)
        if (is_stdout((*file)->file.name))
            return true;
    return false;
}

void profile_files_print_names(const struct profile_files *files, FILE *stream)
{
    size_t printed = 0;
    vector_each (file, &files->files)
        if ((*file)->written && !is_stdout((*file)->file.name))
            fprintf(stream, "%s %s", printed++ ? "," : "Wrote", (*file)->file.name);
    if (printed)
        fputs(".\n", stream);
}
