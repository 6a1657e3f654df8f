#include "diff/run_notes.h"

#include <string.h>

struct remark {
    const char *text, *path; /* of its first occurrence */
    size_t runs;
};

struct remarks {
    struct intern gists;
    VECTOR(struct remark) all;
};

/* A note's gist is its words, less the figures and the short words, among which are their units. */
static void add_remark(struct remarks *remarks, const char *text, const char *path)
{
    struct text gist = {0};
    for (const char *word = text; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (strcspn(word, "0123456789") >= length && strcspn(word, " ,.") > 2)
            text_add_bytes(&gist, word, length);
        word += length;
    }
    uint32_t id = intern_add_string(&remarks->gists, text_string(&gist));
    if (id == remarks->all.count)
        vector_push(&remarks->all, (struct remark){text, path, 0});
    remarks->all.items[id].runs++;
    text_free(&gist);
}

static bool every_run_says(const struct side sides[2], const char *text)
{
    for (const struct side *side = sides; side < sides + 2; side++) {
        vector_each (result, &side->results) {
            bool says = false;
            vector_each (line, &(*result)->notes.lines)
                says |= strcmp(*line, text) == 0;
            if (!says)
                return false;
        }
    }
    return true;
}

static void add_side(const struct side sides[2], const struct side *side, struct notes *notes)
{
    struct remarks remarks = {0};
    for (size_t i = 0; i < side->results.count; i++) {
        const struct query_result *result = side->results.items[i];
        const char *path = side->results.count > 1 ? side->runs.paths.items[i] : side->name;
        if (side->fleet) /* its name is long */
            path = side == sides ? "Before" : "After";
        vector_each (line, &result->notes.lines) {
            if (every_run_says(sides, *line))
                notes_add(notes, "%s", *line);
            else if (side->results.count == 1)
                notes_add(notes, "%s: %s", path, *line);
            else
                add_remark(&remarks, *line, path);
        }
        /* A recording has a note of its own on this. */
        if (result->profile->lost && strcmp(result->profile->source, "folded") == 0)
            notes_add(notes, "%s lost %s record%s, which no share includes.", path,
                      with_commas(result->profile->lost).text, plural(result->profile->lost));
    }
    vector_each (remark, &remarks.all) {
        if (remark->runs > 1)
            notes_add(notes, "%s, and %zu more alike: %s", remark->path, remark->runs - 1,
                      remark->text);
        else
            notes_add(notes, "%s: %s", remark->path, remark->text);
    }
    vector_free(&remarks.all);
    intern_free(&remarks.gists);
}

void run_notes_add(const struct side sides[2], struct notes *notes)
{
    add_side(sides, &sides[0], notes);
    add_side(sides, &sides[1], notes);
}
