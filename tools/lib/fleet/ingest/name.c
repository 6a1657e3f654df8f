/* The name of an upload, its labels, and the names of metrics. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/io/file.h"
#include "base/io/text_file.h"
#include "fleet/ingest/parts.h"

static const struct profile_type types[] = {
    {"cpu", "cpu", "samples"},
    {"itimer", "cpu", "samples"},
    {"wall", "wall", "samples"},
    {"alloc_objects", "alloc_objects", "objects"},
    {"alloc_space", "alloc_space", "bytes"},
    {"inuse_objects", "inuse_objects", "objects"},
    {"inuse_space", "inuse_space", "bytes"},
    {"alloc_in_new_tlab_objects", "alloc_in_new_tlab_objects", "objects"},
    {"alloc_in_new_tlab_bytes", "alloc_in_new_tlab", "bytes"},
    {"alloc_outside_tlab_objects", "alloc_outside_tlab_objects", "objects"},
    {"alloc_outside_tlab_bytes", "alloc_outside_tlab", "bytes"},
    {"live", "live", "objects"},
    {"goroutines", "goroutines", "goroutines"},
    {"exceptions", "exceptions", "objects"},
    {"mutex_count", "mutex", "lock_samples"},
    {"mutex_duration", "mutex_duration", "lock_nanoseconds"},
    {"block_count", "block", "lock_samples"},
    {"block_duration", "block_duration", "lock_nanoseconds"},
    {"lock_count", "lock", "lock_samples"},
    {"lock_duration", "lock_duration", "lock_nanoseconds"},
};

/* Leaves a word that a selector can hold without quotes. */
static void add_word(struct text *word, const char *raw)
{
    if (isdigit((unsigned char)*raw))
        text_add_char(word, '_');
    for (; *raw; raw++)
        text_add_char(word, isalnum((unsigned char)*raw) ? *raw : '_');
}

const char *ingest_metric_name(const struct profile *profile, const char *stem)
{
    const char *unit = profile->weight_is_time    ? "_nanoseconds"
                       : profile->weight_is_bytes ? "_bytes"
                                                  : "_count";
    struct text name = {0};
    add_word(&name, stem + strspn(stem, "_")); /* names that begin with __ are the store's */
    if (name.length > INGEST_KEY_MAX)
        text_truncate(&name, INGEST_KEY_MAX);
    if (!has_extension(text_string(&name), unit))
        text_add(&name, unit);
    string_id id = stack_table_add_string(profile->table, text_string(&name));
    text_free(&name);
    return stack_table_string(profile->table, id);
}

/* Pyroscope's clients send their own state as __session_id__ and the like, and tracing gives each
 * span an id. Either would make new series without end. */
static bool is_left_out(const char *key)
{
    return has_prefix(key, "__") || strcmp(key, "span_id") == 0 || strcmp(key, "trace_id") == 0 ||
           strcmp(key, "profile_id") == 0;
}

static int check_label(const char *key, const char *value, struct error *error)
{
    if (strlen(key) > INGEST_KEY_MAX)
        return error_set(error, EDQUOT,
                         "the label '%s' has a name longer than the limit of %d bytes",
                         excerpt_of(key, strlen(key)).text, INGEST_KEY_MAX);
    if (strlen(value) > INGEST_VALUE_MAX)
        return error_set(error, EDQUOT,
                         "the label '%s' has a value longer than the limit of %d bytes", key,
                         INGEST_VALUE_MAX);
    return 0;
}

int ingest_label_add(struct stack_table *table, label_set_id *set, const char *key,
                     const char *value, struct error *error)
{
    struct text word = {0}, printable = {0};
    add_word(&word, key);
    key = text_string(&word);
    bool kept = *key && *value && !is_left_out(key);
    int result = kept ? check_label(key, value, error) : 0;
    if (kept && result == 0) {
        text_add_printable_string(&printable, value);
        *set = labels_with(table, *set, key, text_string(&printable));
    }
    text_free(&word);
    text_free(&printable);
    size_t count;
    const struct label *labels = labels_of(table, *set, &count);
    size_t own = 0;
    for (size_t i = 0; i < count; i++)
        own += !is_left_out(stack_table_string(table, labels[i].key));
    if (own > INGEST_LABELS_MAX)
        return error_set(error, EDQUOT, "it has more labels than the limit of %d",
                         INGEST_LABELS_MAX);
    return result;
}

static char *trimmed(char *string)
{
    char *end = string + strlen(string);
    while (end > string && isspace((unsigned char)end[-1]))
        *--end = '\0';
    return string + strspn(string, " \t\r\n");
}

/* As in Pyroscope, there is no quoting: a value runs to the next comma. */
static int read_labels(char *list, struct stack_table *table, struct ingest_name *name,
                       struct error *error)
{
    size_t length = strlen(list);
    if (!length || list[length - 1] != '}')
        return error_usage(error, "the name's labels do not end in }");
    list[length - 1] = '\0';
    for (char *pair; (pair = strsep(&list, ","));) {
        char *key = trimmed(strsep(&pair, "="));
        if (!*key && !pair)
            continue;
        if (!*key || !pair)
            return error_usage(error, "the name's label '%s' is not key=value",
                               excerpt_of(*key ? key : pair, strlen(*key ? key : pair)).text);
        char *value = trimmed(pair);
        if (strcmp(key, "__session_id__") == 0 && strlen(value) <= INGEST_VALUE_MAX)
            name->session = stack_table_keep(table, value);
        if (ingest_label_add(table, &name->labels, key, value, error) < 0)
            return -1;
    }
    return 0;
}

static const struct profile_type *cut_type(char *service)
{
    char *dot = strrchr(service, '.');
    for (size_t i = 0; dot && i < ARRAY_LENGTH(types); i++) {
        if (strcmp(dot + 1, types[i].suffix) == 0) {
            *dot = '\0';
            return &types[i];
        }
    }
    return &types[0];
}

int ingest_name_read(const char *text, struct stack_table *table, struct ingest_name *name,
                     struct error *error)
{
    char *copy = xstrdup(text ?: ""), *rest = copy;
    char *service = trimmed(strsep(&rest, "{"));
    *name = (struct ingest_name){NO_LABELS, cut_type(service), ""};
    int result = *service ? ingest_label_add(table, &name->labels, "service", service, error)
                          : error_usage(error, "the parameter `name` must name a service, as in "
                                               "name=shop.cpu{region=eu}");
    if (result == 0 && rest)
        result = read_labels(trimmed(rest), table, name, error);
    free(copy);
    return result;
}
