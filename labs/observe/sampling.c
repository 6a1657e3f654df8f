/* Sampling. A profile forgets when its samples were taken, so the times are kept here. */
#include "base/json.h"
#include "models.h"
#include "profile/formats/folded.h"

static void keep_sample(const struct sample *sample, void *context)
{
    struct sampling *sampling = context;
    vector_push(&sampling->samples, *sample);
}

int sampling_attach(struct sampling *sampling, struct recorder *recorder, struct error *error)
{
    struct sampler_options options = {.on_sample = keep_sample, .context = sampling};
    sampling->stacks = stacks_new(recorder);
    sampling->sampler = sampler_new(recorder, sampling->stacks, &options, error);
    return sampling->sampler ? 0 : -1;
}

static void write_sample(const struct stack_table *table, const struct sample *sample,
                         struct call_list *list, FILE *lines)
{
    json_t *stack = json_array();
    stack_table_calls(table, sample->stack, list);
    vector_each (call, &list->calls)
        json_array_append_new(stack, json_text(stack_table_string(table, call->line.function)));
    json_t *line = json_pack("{sI si so}", "time_ns", (json_int_t)sample->time_ns, "tid",
                             sample->tid, "stack", stack);
    json_dumpf(line, lines, JSON_COMPACT);
    fputc('\n', lines);
    json_decref(line);
}

void sampling_finish(struct sampling *sampling, FILE *lines, FILE *folded)
{
    const struct profile *profile = sampler_finish(sampling->sampler);
    struct call_list list = {0};
    vector_each (sample, &sampling->samples)
        write_sample(profile->table, sample, &list, lines);
    vector_free(&list.calls);
    folded_write(profile, folded);
}

void sampling_free(struct sampling *sampling)
{
    if (sampling->sampler)
        sampler_free(sampling->sampler);
    if (sampling->stacks)
        stacks_free(sampling->stacks);
    vector_free(&sampling->samples);
}
