#include "sample/recording.h"

#include <string.h>

#include "capture/capture_models.h"
#include "capture/meters.h"

static bool is_word(const char *start, size_t length, const char *word)
{
    return strlen(word) == length && strncmp(start, word, length) == 0;
}

int option_extra_metrics(const char *argument, void *value, struct error *error)
{
    struct extra_metrics *extra = value;
    for (const char *name = argument;; name++) {
        size_t length = strcspn(name, ",");
        bool all = is_word(name, length, "all"), memory = is_word(name, length, "memory"),
             network = is_word(name, length, "network");
        if (!all && !memory && !network && !is_word(name, length, "cpu") &&
            !is_word(name, length, "wait"))
            return error_usage(error, "'%.*s' is not cpu, wait, memory, network or all",
                               (int)length, name);
        extra->memory |= all || memory;
        extra->network |= all || network;
        name += length;
        if (!*name)
            return 0;
    }
}

/* Memory has two halves with different needs. One is worth having without the other. */
static int add_memory(struct capture *capture, struct error *error)
{
    struct notes *notes = recorder_notes(capture_recorder(capture));
    struct error of_touched;
    bool touched = capture_touched(capture, &of_touched) == 0;
    bool allocated = capture_allocated(capture, error) == 0;
    if (!touched && !allocated) {
        struct error of_allocated = *error;
        return error_set(error, of_touched.code, "%s; and %s", of_touched.message,
                         of_allocated.message);
    }
    if (!touched)
        notes_add(notes, "Not seen: the bytes touched (%s).", of_touched.message);
    if (!allocated)
        notes_add(notes, "Not seen: the bytes allocated (%s).", error->message);
    return 0;
}

int add_meters(struct capture *capture, struct sampler *sampler, struct waits *waits,
               struct extra_metrics extra, struct error *error)
{
    if (sampler)
        capture_samples(capture, sampler, extra.memory);
    capture_waits(capture, waits, capture_requests(capture, NULL));
    capture_counts(capture, NULL);
    if (extra.memory && add_memory(capture, error) < 0)
        return -1;
    return extra.network ? capture_network(capture, error) : 0;
}
