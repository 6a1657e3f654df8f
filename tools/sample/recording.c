#include "sample/recording.h"

#include <string.h>

#include "capture/collectors.h"
#include "capture/models.h"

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

int add_collectors(struct capture *capture, struct sampler *sampler, struct waits *waits,
                   struct extra_metrics extra, struct error *error)
{
    if (sampler)
        capture_samples(capture, sampler, extra.memory);
    capture_waits(capture, waits, capture_requests(capture, NULL));
    capture_counts(capture, NULL);
    return capture_bytes(capture, extra.memory, extra.network, error);
}
