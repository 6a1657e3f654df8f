/* lab-observe DIRECTORY -- COMMAND...: counts, samples and traces one and the same run.
 *
 * The three tools each attach one model to a recorder. This program attaches all three to one, so
 * that a lab can compare the models without wondering whether their runs differed.
 */
#include <string.h>

#include "base/io/outfile.h"
#include "base/json.h"
#include "cli/report.h"
#include "models.h"

enum result {
    COUNTS,
    SAMPLES,
    PROFILE,
    TRACE,
    RUN,
    RESULT_COUNT
};

static const char *const result_names[RESULT_COUNT] = {
    [COUNTS] = "counts.json", [SAMPLES] = "samples.jsonl", [PROFILE] = "profile.folded",
    [TRACE] = "trace.jsonl",  [RUN] = "run.json",
};

struct observation {
    struct target_spec target;
    struct notes notes;
    struct recorder *recorder;
    struct counting counting;
    struct sampling sampling;
    struct tracing tracing;
    char *paths[RESULT_COUNT];
    struct outfile files[RESULT_COUNT];
};

static int open_results(struct observation *self, const char *directory, struct error *error)
{
    for (int i = 0; i < RESULT_COUNT; i++) {
        self->paths[i] = xasprintf("%s/%s", directory, result_names[i]);
        if (outfile_open(&self->files[i], self->paths[i], OUTFILE_WHOLE, error) < 0)
            return -1;
    }
    return 0;
}

static int measure(struct observation *self, struct error *error)
{
    if (counting_attach(&self->counting, self->recorder, &self->target, error) < 0 ||
        sampling_attach(&self->sampling, self->recorder, error) < 0)
        return -1;
    tracing_attach(&self->tracing, self->recorder, self->sampling.stacks,
                   self->files[TRACE].stream);
    if (recorder_open(self->recorder, error) < 0)
        return -1;
    return recorder_run(self->recorder, error);
}

static json_t *describe_run(const struct observation *self)
{
    const struct run *run = recorder_result(self->recorder);
    return json_pack("{sI sI sb so}", "start_ns", (json_int_t)run->start_ns, "end_ns",
                     (json_int_t)run->end_ns, "tracepoints",
                     self->tracing.tracepoints.events.count > 0, "notes", json_notes(&self->notes));
}

static int write_results(struct observation *self, struct error *error)
{
    struct outfile *files = self->files;
    counting_finish(&self->counting, self->recorder, files[COUNTS].stream);
    sampling_finish(&self->sampling, files[SAMPLES].stream, files[PROFILE].stream);
    timeline_finish(self->tracing.timeline);
    json_write(describe_run(self), files[RUN].stream);
    for (int i = 0; i < RESULT_COUNT; i++)
        if (outfile_commit(&files[i], error) < 0)
            return -1;
    return 0;
}

static void release(struct observation *self)
{
    recorder_free(self->recorder);
    counting_free(&self->counting);
    sampling_free(&self->sampling);
    tracing_free(&self->tracing);
    notes_free(&self->notes);
    for (int i = 0; i < RESULT_COUNT; i++) {
        outfile_discard(&self->files[i]);
        free(self->paths[i]);
    }
}

int main(int argc, char **argv)
{
    if (argc < 4 || strcmp(argv[2], "--") != 0) {
        fputs("Usage: lab-observe DIRECTORY -- COMMAND...\n"
              "Counts, samples and traces one run of COMMAND, and writes the results into "
              "DIRECTORY.\n",
              stderr);
        return EXIT_USAGE;
    }
    report_set_tool("lab-observe");
    struct observation self = {.target.argv = argv + 3};
    self.recorder = recorder_new(&self.target, &self.notes);

    struct error error;
    bool failed = open_results(&self, argv[1], &error) < 0 || measure(&self, &error) < 0 ||
                  write_results(&self, &error) < 0;
    int status = failed ? report_error(&error) : recorder_result(self.recorder)->exit_status;
    release(&self);
    return status;
}
