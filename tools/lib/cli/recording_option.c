#include "cli/recording_option.h"

#include "base/io/file.h"
#include "cli/report.h"

const char *recording_option_take(struct string_list *paths)
{
    const char *recording = NULL;
    size_t kept = 0;
    vector_each (path, &paths->strings) {
        if (!has_extension(*path, ".cst"))
            paths->strings.items[kept++] = *path;
        else if (recording)
            report_usage("a run makes one recording, and -o names two: %s and %s", recording,
                         *path);
        else
            recording = *path;
    }
    paths->strings.count = kept;
    return recording;
}

struct capture *recording_option_open(const char *path, const struct string_list *others,
                                      struct recorder *recorder, struct stacks *stacks,
                                      struct error *error)
{
    const struct target_spec *target = recorder_target(recorder)->spec;
    char *title = report_target_name(target), *shared_title = report_shared_title(target);
    struct capture_about about = {.tool = report_tool(),
                                  .title = title,
                                  .shared_title = shared_title,
                                  .sole_output = others && !others->strings.count};
    struct capture *capture = capture_open(path, recorder, stacks, &about, error);
    free(shared_title);
    free(title);
    return capture;
}

void recording_option_print(const char *path, FILE *stream)
{
    fprintf(stream, "Recorded %s. `cst report` reads it, on any machine.\n", path);
}
