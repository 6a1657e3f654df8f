#include "query/choices.h"

#include <string.h>

#include "base/suggest.h"

enum {
    CHOICES_KEPT = 10000,
    CHOICES_SHOWN = 24,
    NAME_BYTES = 60,
    SENTENCE_BYTES = 640, /* an error has room for this and its cause */
};

bool choices_add(const char *name, void *choices)
{
    struct intern *names = &((struct choices *)choices)->names;
    intern_add_string(names, name);
    return intern_count(names) < CHOICES_KEPT;
}

struct ranked {
    const char *name;
    bool near;
};

static int nearest_first(const void *a, const void *b)
{
    const struct ranked *x = a, *y = b;
    return x->near != y->near ? y->near - x->near : strverscmp(x->name, y->name);
}

const char *choices_sentence(struct choices *choices)
{
    uint32_t count = intern_count(&choices->names), shown = 0;
    struct suggestions near = {.typed = choices->typed};
    struct ranked *ranked = xcalloc(count + 1, sizeof *ranked);
    for (uint32_t i = 0; i < count; i++) {
        ranked[i].name = intern_get(&choices->names, i);
        /* Any two single letters are one edit apart, and no likeness. */
        if (strlen(choices->typed) > 1)
            suggestions_consider(&near, ranked[i].name, ranked[i].name);
    }
    for (uint32_t i = 0; i < count; i++)
        for (size_t j = 0; j < near.count; j++)
            ranked[i].near |= strcmp(ranked[i].name, near.names[j]) == 0;
    qsort(ranked, count, sizeof *ranked, nearest_first);

    struct text *text = &choices->sentence;
    const char *guess = suggestions_sentence(&near);
    text_add_printable_string(text, guess);
    text_add(text, count > 1 ? " There are: " : count ? " There is only: " : " There are none");
    for (; shown < count && shown < CHOICES_SHOWN && text->length < SENTENCE_BYTES; shown++) {
        text_add(text, shown ? ", " : "");
        text_add_printable(text, ranked[shown].name, strnlen(ranked[shown].name, NAME_BYTES));
    }
    if (shown < count)
        text_printf(text, " and %s%s more", count >= CHOICES_KEPT ? "at least " : "",
                    with_commas(count - shown).text);
    text_add_char(text, '.');
    free(ranked);
    return text_string(text);
}

void choices_free(struct choices *choices)
{
    intern_free(&choices->names);
    text_free(&choices->sentence);
}
