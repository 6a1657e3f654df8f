#include "query/filter.h"

#include <string.h>

#include "query/choices.h"

/* What a key's values have to say to one condition. */
struct search {
    struct condition equal;
    bool found;
    char *other_case;
    bool several_cases;
};

static bool look_for_value(const char *value, void *context)
{
    struct search *search = context;
    if (condition_holds(&search->equal, value)) {
        search->found = true;
    } else if (strcasecmp(value, search->equal.value) == 0) {
        if (!search->other_case)
            search->other_case = xstrdup(value);
        search->several_cases |= strcmp(value, search->other_case) != 0;
    }
    return true;
}

static bool look_for_match(const char *value, void *context)
{
    struct search *search = context;
    search->found = condition_holds(&search->equal, value);
    return !search->found;
}

static bool look_for_number(const char *value, void *context)
{
    double number;
    struct search *search = context;
    search->found = selector_number(value, &number);
    return !search->found;
}

/* Asking for what does not exist is an error. Leaving it out does no harm, and gets a note. */
static int complain(struct keys *keys, const struct bound_condition *bound, const char *problem,
                    struct notes *notes, struct error *error)
{
    const struct condition *condition = &bound->condition;
    struct choices choices = {.typed = condition->value};
    keys_each_value(keys, bound->key, choices_add, &choices);
    const char *sentence = choices_sentence(&choices);
    int result = 0;
    if (condition->comparison == IS_NOT || condition->pattern)
        notes_add(notes, "The key %s %s '%.80s'.%s", bound->key->name, problem, condition->value,
                  sentence);
    else
        result = error_usage(error, "%s %s '%.80s'.%s", bound->key->name, problem, condition->value,
                             sentence);
    choices_free(&choices);
    return result;
}

static void replace_value(struct condition *condition, const char *value)
{
    free(condition->value);
    condition->value = xstrdup(value);
}

/* 0xff and 255 are one request. */
static int respell_id(struct condition *condition, struct error *error)
{
    struct request_id id;
    if (request_id_parse(condition->value, strlen(condition->value), &id, error) < 0) {
        error->kind = ERROR_USAGE;
        return -1;
    }
    struct text text = {0};
    request_id_write(id, &text);
    replace_value(condition, text_string(&text));
    text_free(&text);
    return 0;
}

static int check_value(struct keys *keys, struct bound_condition *bound, struct notes *notes,
                       struct error *error)
{
    struct condition *condition = &bound->condition;
    if (!*condition->value) /* it asks for those that lack the key */
        return 0;
    if (bound->key->derived == KEY_REQUEST_ID && respell_id(condition, error) < 0)
        return -1;
    struct search search = {.equal = *condition};
    search.equal.comparison = IS;
    keys_each_value(keys, bound->key, look_for_value, &search);
    int result = 0;
    if (search.found && search.other_case) {
        notes_add(notes,
                  "The key %s has both '%s' and '%s', which differ in letter case and are kept "
                  "apart. %s=~\"%s|%s\" selects both.",
                  bound->key->name, condition->value, search.other_case, bound->key->name,
                  condition->value, search.other_case);
    } else if (search.other_case && !search.several_cases) {
        notes_add(notes, "Took %s '%s' to mean '%s'.", bound->key->name, condition->value,
                  search.other_case);
        replace_value(condition, search.other_case);
    } else if (!search.found) {
        result = complain(keys, bound, "has no value", notes, error);
    }
    free(search.other_case);
    return result;
}

static int check(struct keys *keys, struct bound_condition *bound, struct notes *notes,
                 struct error *error)
{
    enum comparison comparison = bound->condition.comparison;
    if (comparison == IS || comparison == IS_NOT)
        return check_value(keys, bound, notes, error);
    struct search search = {.equal = bound->condition};
    if (comparison == MATCHES || comparison == MATCHES_NOT) {
        search.equal.comparison = MATCHES;
        keys_each_value(keys, bound->key, look_for_match, &search);
        return search.found ? 0 : complain(keys, bound, "has no value that matches", notes, error);
    }
    keys_each_value(keys, bound->key, look_for_number, &search);
    if (search.found || bound->key->derived == KEY_LATENCY_MS)
        return 0;
    return complain(keys, bound, "has no numbers to compare with", notes, error);
}

int filter_init(struct filter *filter, struct keys *keys, const struct selector *selector,
                struct notes *notes, struct error *error)
{
    *filter = (struct filter){.keys = keys};
    vector_each (condition, &selector->conditions) {
        struct bound_condition bound = {keys_find(keys, condition->key, error), *condition};
        if (!bound.key)
            return -1;
        bound.condition.value = xstrdup(condition->value);
        int result = check(keys, &bound, notes, error);
        vector_push(&filter->conditions, bound);
        if (result < 0)
            return -1;
    }
    return 0;
}

void filter_release(struct filter *filter)
{
    vector_each (bound, &filter->conditions)
        free(bound->condition.value);
    vector_free(&filter->conditions);
}

static bool holds(const struct filter *filter, const struct bound_condition *bound,
                  const struct subject *subject)
{
    return condition_holds(&bound->condition, keys_value(filter->keys, bound->key, subject));
}

bool filter_passes(const struct filter *filter, const struct subject *subject)
{
    vector_each (bound, &filter->conditions)
        if (!holds(filter, bound, subject))
            return false;
    return true;
}

bool filter_passes_interval(const struct filter *filter, const struct subject *subject)
{
    vector_each (bound, &filter->conditions)
        if (!key_varies_in_time(bound->key) && !holds(filter, bound, subject))
            return false;
    return true;
}
