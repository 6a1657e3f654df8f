/* What a user could have typed instead: a short list of names, with the nearest first. */
#pragma once

#include "base/intern.h"
#include "base/text.h"

/* Set `typed` and leave the rest zero. */
struct choices {
    const char *typed;
    struct intern names;
    struct text sentence;
};

/* Says false once it has more than it could use. */
bool choices_add(const char *name, void *choices);
/* " Did you mean 'b'? There are: b, a and c.", with its leading space. */
const char *choices_sentence(struct choices *choices);
void choices_free(struct choices *choices);
