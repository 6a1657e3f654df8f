#include "diff/outputs.h"

#include <string.h>

#include "base/io/file.h"
#include "diff/print.h"
#include "profile/compare/difference_page.h"
#include "profile/compare/difference_svg.h"

static void print_all_text(const struct difference *difference, FILE *stream)
{
    print_text(difference, SIZE_MAX, stream);
}

static int pick_format(struct output *output, const char *name, bool json, struct error *error)
{
    if (has_extension(name, ".svg"))
        output->write = difference_svg_write;
    else if (has_extension(name, ".html"))
        output->write = difference_page_write;
    else if (has_extension(name, ".json"))
        output->write = print_json;
    else if (has_extension(name, ".txt") || !strchr(path_basename(name), '.'))
        output->write = json ? print_json : print_all_text;
    else
        return error_usage(
            error, "cannot tell the format of '%s': end it in .svg, .html, .json or .txt", name);
    return 0;
}

int outputs_open(struct outputs *outputs, const struct string_list *names, bool json,
                 struct error *error)
{
    vector_reserve(&outputs->files, names->strings.count); /* an open outfile must not move */
    vector_each (name, &names->strings) {
        struct output *output = &outputs->files.items[outputs->files.count++];
        if (pick_format(output, *name, json, error) < 0 ||
            outfile_open(&output->file, *name, OUTFILE_WHOLE, error) < 0)
            return -1;
        outputs->use_stdout |= outfile_is_stdout(*name);
    }
    return 0;
}

int outputs_write(struct outputs *outputs, const struct difference *difference, struct error *error)
{
    int status = 0;
    outfile_hold_sigpipe(true);
    vector_each (output, &outputs->files) {
        struct error later;
        output->write(difference, output->file.stream);
        if (outfile_commit(&output->file, status < 0 ? &later : error) < 0)
            status = -1;
    }
    outfile_hold_sigpipe(false);
    return status;
}

void outputs_close(struct outputs *outputs)
{
    vector_each (output, &outputs->files)
        outfile_discard(&output->file);
    vector_free(&outputs->files);
}
