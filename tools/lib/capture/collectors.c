#include "capture/collectors.h"

#include "base/text.h"

int capture_bytes(struct capture *capture, bool memory, bool network, struct error *error)
{
    const struct {
        bool wanted;
        int (*attach)(struct capture *capture, struct error *error);
    } collectors[] = {
        {memory, capture_touched}, {memory, capture_allocated}, {network, capture_network}};
    struct error causes[ARRAY_LENGTH(collectors)];
    size_t failed = 0, attached = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(collectors); i++) {
        if (collectors[i].wanted && collectors[i].attach(capture, &causes[failed]) < 0)
            failed++;
        else
            attached += collectors[i].wanted;
    }
    struct notes *notes = recorder_notes(capture_recorder(capture));
    if (attached)
        notes_add_on(notes, "cpu",
                     "Metering bytes slows faults, allocations and socket calls, and CPU samples "
                     "include that. For CPU time alone, record without --metric.");
    if (!failed || attached) {
        for (size_t i = 0; i < failed; i++)
            notes_add(notes, "Not measured: %s.", causes[i].message);
        return 0;
    }
    struct text all = {0};
    for (size_t i = 0; i < failed; i++)
        text_printf(&all, "%s%s", i ? ". Also, " : "", causes[i].message);
    error_set(error, causes[0].code, "%s", text_string(&all));
    text_free(&all);
    return -1;
}
