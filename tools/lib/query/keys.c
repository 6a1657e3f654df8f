/* Which keys there are. key_values.c has their values. */
#include "query/keys.h"

#include <ctype.h>
#include <string.h>

#include "query/choices.h"

static const char *const DERIVED_NAMES[] = {
    [KEY_LATENCY_CLASS] = "latency_class",
    [KEY_LATENCY_MS] = "latency_ms",
    [KEY_REQUEST_ID] = "request_id",
    [KEY_THREAD] = "thread",
    [KEY_THREAD_STATE] = "thread_state",
    [KEY_TID] = "tid",
    [KEY_PID] = "pid",
    [KEY_INPUT] = "input",
};

/* A table's column "Traffic Slice" is the key traffic_slice, and answers to both. */
static int folded(char character)
{
    return character == ' ' ? '_' : tolower((unsigned char)character);
}

bool key_has_name(const struct key *key, const char *name)
{
    const char *own = key->name;
    for (; *own && folded(*own) == folded(*name); own++)
        name++;
    return !*own && !*name;
}

static struct key *look_up(struct keys *keys, const char *name)
{
    vector_each (key, &keys->all)
        if (key_has_name(key, name))
            return key;
    return NULL;
}

static struct key *ensure(struct keys *keys, const char *name)
{
    struct key *key = look_up(keys, name);
    if (key)
        return key;
    vector_push(&keys->all, (struct key){.name = name});
    return &keys->all.items[keys->all.count - 1];
}

static void add_labels(struct keys *keys)
{
    const struct stack_table *table = keys->inputs->table;
    struct idmap seen = {0};
    for (label_set_id set = 0; set < intern_count(&table->label_sets); set++) {
        size_t count;
        const struct label *labels = labels_of(table, set, &count);
        for (size_t i = 0; i < count; i++)
            if (!idmap_put(&seen, labels[i].key, keys))
                ensure(keys, stack_table_string(table, labels[i].key))->is_label = true;
    }
    idmap_free(&seen, NULL);
}

static bool can_derive(struct keys *keys, enum derived_key derived)
{
    bool has_recording = false, has_intervals = false;
    vector_each (input, &keys->inputs->all) {
        has_recording |= input->recording != NULL;
        has_intervals |= input->intervals.threads.count > 0;
    }
    const struct key *latency = look_up(keys, DERIVED_NAMES[KEY_LATENCY_MS]);
    switch (derived) {
    case KEY_LATENCY_CLASS:
        return has_intervals || (latency && latency->is_column);
    case KEY_LATENCY_MS:
        return has_intervals;
    case KEY_REQUEST_ID:
        return keys->requests->all.count > 0;
    case KEY_THREAD_STATE:
        return has_recording && keys->inputs->metric.with_waits;
    case KEY_TID:
    case KEY_PID:
        return has_recording;
    default:
        return true;
    }
}

void keys_init(struct keys *keys, const struct inputs *inputs, const struct requests *requests)
{
    *keys = (struct keys){.inputs = inputs, .requests = requests};
    for (uint32_t i = 0; requests->table && i < request_table_columns(requests->table); i++) {
        struct key *key = ensure(keys, request_table_column_name(requests->table, i));
        key->is_column = true;
        key->column = i;
    }
    add_labels(keys);
    for (enum derived_key derived = KEY_LATENCY_CLASS; derived <= KEY_INPUT; derived++) {
        struct key *key = can_derive(keys, derived) ? ensure(keys, DERIVED_NAMES[derived]) : NULL;
        if (key && !key->is_column)
            key->derived = derived;
    }
    keys->latency = look_up(keys, DERIVED_NAMES[KEY_LATENCY_MS]);
}

void keys_free(struct keys *keys)
{
    vector_each (key, &keys->all)
        text_free(&key->scratch);
    vector_free(&keys->all);
}

static const char *hint_for(const struct keys *keys, const char *name)
{
    if (strcasecmp(name, DERIVED_NAMES[KEY_THREAD_STATE]) == 0)
        return " It comes with --metric wait or wall.";
    if (!keys->requests->all.count && keys->inputs->all.items[0].recording)
        return " The recording has no requests: mark them with cst.h, or give --request-log FILE.";
    if (keys->requests->all.count && !keys->requests->table)
        return " --requests FILE adds a table's columns.";
    return "";
}

struct key *keys_find(struct keys *keys, const char *name, struct error *error)
{
    struct key *found = look_up(keys, name);
    if (found)
        return found;
    struct choices choices = {.typed = name};
    vector_each (key, &keys->all)
        choices_add(key->name, &choices);
    error_usage(error, "no key '%.80s'.%s%s", name, choices_sentence(&choices),
                hint_for(keys, name));
    choices_free(&choices);
    return NULL;
}

bool key_is_of_request(const struct key *key)
{
    return key->is_column || key->derived == KEY_LATENCY_CLASS || key->derived == KEY_LATENCY_MS ||
           key->derived == KEY_REQUEST_ID;
}

bool key_varies_in_time(const struct key *key)
{
    return key->derived == KEY_THREAD_STATE || (!key->derived && !key->is_column);
}
