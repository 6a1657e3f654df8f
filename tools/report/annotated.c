#include "report/annotated.h"

#include <libgen.h>
#include <string.h>

#include "base/io/file.h"
#include "base/process/child.h"
#include "cli/report.h"
#include "query/inputs.h"
#include "store/recording.h"

#define PAGE ".html"

/* NULL unless there is exactly one. */
static const char *only_page(const struct string_list *outputs)
{
    const char *page = NULL;
    size_t count = 0;
    vector_each (name, &outputs->strings) {
        if (has_extension(*name, PAGE)) {
            page = *name;
            count++;
        }
    }
    return count == 1 ? page : NULL;
}

static int run_annotate(const char *recording, const char *page, struct error *error)
{
    char *self = realpath("/proc/self/exe", NULL);
    char *program = self ? xasprintf("%s/cst-annotate", dirname(self)) : xstrdup("cst-annotate");
    const char *title = report_given_title();
    const char *argv[] = {program, "-o", page, recording, title ? "--title" : NULL, title, NULL};
    struct child child = {0};
    int status = child_run(&child, &(struct child_spec){.argv = argv}, error);
    if (status == 0 && !child_succeeded(&child)) {
        const char *why = text_string(&child.errors);
        status = error_set(error, 0, "--annotate failed: %.*s", (int)strcspn(why, "\n"), why);
    }
    child_free(&child);
    free(program);
    free(self);
    return status;
}

int annotated_prepare(struct annotated *annotated, const struct report_options *options,
                      struct query_result *selected, struct error *error)
{
    const char *input =
        options->inputs.strings.count == 1 ? options->inputs.strings.items[0] : NULL;
    const char *page = only_page(&options->outputs);
    bool has_code = !options->remote && input && input_is_recording(input) && selected->metric &&
                    strcmp(selected->metric, STREAM_CPU) == 0;
    if (has_code) {
        text_add_shell_word(&annotated->arguments, input);
        selected->profile->annotate_arguments = annotated->arguments.bytes;
    }
    if (!options->annotate)
        return 0;
    if (!has_code || !page)
        return error_usage(error,
                           "--annotate takes the CPU samples of one recording, and one page: "
                           "cst report --annotate -o flame.html run.cst");
    annotated->path = xasprintf("%.*s.code" PAGE, (int)(strlen(page) - strlen(PAGE)), page);
    if (run_annotate(input, annotated->path, error) < 0)
        return -1;
    const char *slash = strrchr(annotated->path, '/');
    selected->profile->annotated_page = slash ? slash + 1 : annotated->path;
    notes_add(&selected->notes,
              "The instructions in %s have all the samples of the recording, "
              "whatever is selected here.",
              annotated->path);
    return 0;
}

void annotated_free(struct annotated *annotated)
{
    text_free(&annotated->arguments);
    free(annotated->path);
}
