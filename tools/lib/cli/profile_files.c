#include "cli/profile_files.h"

#include <string.h>

#include "base/io/file.h"
#include "base/json.h"
#include "profile/flamegraph/page.h"
#include "profile/flamegraph/svg.h"
#include "profile/formats/folded.h"
#include "profile/formats/pprof.h"
#include "profile/summary.h"

struct profile_format {
    const char *extension;
    /* One of the two. The first kind can fail only as its stream does. */
    void (*write)(const struct profile *profile, FILE *stream);
    int (*try_write)(const struct profile *profile, FILE *stream, struct error *error);
    bool shows_time;
};

static void write_summary(const struct profile *profile, FILE *stream)
{
    json_t *summary = summary_json(profile);
    json_object_set_new(summary, "title", json_text(profile->title));
    json_write(summary, stream);
}

static const struct profile_format formats[] = {
    {".folded", .write = folded_write},   {".collapsed", .write = folded_write},
    {".txt", .write = folded_write},      {".json", .write = write_summary},
    {".svg", .write = svg_write},         {".html", .write = page_write, .shows_time = true},
    {".pb.gz", .try_write = pprof_write}, {".pprof", .try_write = pprof_write},
};

static const struct profile_format *format_for(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++)
        if (has_extension(name, formats[i].extension))
            return &formats[i];
    return strchr(path_basename(name), '.') ? NULL : &formats[0]; /* "-", /dev/stdout */
}

/* The file need not exist yet, but its directory does. */
static char *identity_of(const char *name)
{
    char *identity = outfile_is_stdout(name) ? xstrdup("-") : realpath(name, NULL);
    if (identity)
        return identity;
    const char *base = path_basename(name);
    char *directory = xasprintf("%.*s.", (int)(base - name), name),
         *real = realpath(directory, NULL);
    identity = xasprintf("%s/%s", real ?: directory, base);
    free(real);
    free(directory);
    return identity;
}

static int add_file(struct profile_files *files, const char *name,
                    const struct profile_format *format, struct error *error)
{
    if (!format)
        return error_usage(error,
                           "cannot tell the format of '%s': end it in .folded, .svg, .html, "
                           ".pb.gz or .json",
                           name);
    struct profile_file *file = xcalloc(1, sizeof *file);
    file->format = format;
    file->identity = identity_of(name);
    vector_push(&files->files, file);
    vector_each (other, &files->files)
        if (*other != file && strcmp((*other)->identity, file->identity) == 0 &&
            strcmp(file->identity, "/dev/null") != 0)
            return error_usage(error, "the output '%s' is given twice", name);
    return outfile_open(&file->file, name, OUTFILE_WHOLE, error);
}

int profile_files_open(struct profile_files *files, const struct string_list *names,
                       const char *summary, struct error *error)
{
    vector_each (name, &names->strings)
        if (add_file(files, *name, format_for(*name), error) < 0)
            return -1;
    return summary ? add_file(files, summary, format_for(".json"), error) : 0;
}

void profile_files_prepare(const struct profile_files *files, struct profile *profile)
{
    vector_each (file, &files->files)
        profile->keeps_time |= (*file)->format->shows_time;
}

static int write_file(struct profile_file *file, const struct profile *profile, struct error *error)
{
    if (file->format->write)
        file->format->write(profile, file->file.stream);
    else if (file->format->try_write(profile, file->file.stream, error) < 0)
        return -1;
    return outfile_commit(&file->file, error);
}

int profile_files_write(struct profile_files *files, const struct profile *profile,
                        struct error *error)
{
    int result = 0;
    vector_each (each, &files->files) {
        struct profile_file *file = *each;
        struct error later;
        file->written = write_file(file, profile, result == 0 ? error : &later) == 0;
        result = file->written ? result : -1;
    }
    return result;
}

void profile_files_close(struct profile_files *files)
{
    vector_each (file, &files->files) {
        outfile_discard(&(*file)->file);
        free((*file)->identity);
        free(*file);
    }
    vector_free(&files->files);
}

bool profile_files_use_stdout(const struct profile_files *files)
{
    vector_each (file, &files->files)
        if (outfile_is_stdout((*file)->file.name))
            return true;
    return false;
}

void profile_files_print_names(const struct profile_files *files, FILE *stream)
{
    size_t printed = 0;
    vector_each (file, &files->files)
        if ((*file)->written && !outfile_is_stdout((*file)->file.name))
            fprintf(stream, "%s %s", printed++ ? "," : "Wrote", (*file)->file.name);
    if (printed)
        fputs(".\n", stream);
}

bool profile_files_have_folded(const struct profile_files *files)
{
    vector_each (file, &files->files)
        if ((*file)->format->write == folded_write)
            return true;
    return false;
}
