/* Which functions a name means, as people type it. */
#include <string.h>

#include "annotate/listing/function.h"
#include "stacks/symbols/demangle.h"

/* A copy without spaces, and perhaps without what is between < and >, and without ABI tags. */
static char *simplified(const char *name, bool keep_arguments)
{
    struct text copy = {0};
    int depth = 0;
    text_add(&copy, "");
    for (const char *at = name; *at; at++) {
        if (!depth && strncmp(at, "operator", strlen("operator")) == 0) {
            size_t length = strlen("operator") + strspn(at + strlen("operator"), "<>=-");
            text_add_bytes(&copy, at, length);
            at += length - 1;
        } else if (strncmp(at, "[abi:", strlen("[abi:")) == 0 && strchr(at, ']')) {
            at = strchr(at, ']');
        } else if (!keep_arguments && (*at == '<' || (*at == '>' && depth))) {
            depth += *at == '<' ? 1 : -1;
        } else if (!depth && *at != ' ') {
            text_add_char(&copy, *at);
        }
    }
    return copy.bytes ?: xstrdup("");
}

static bool ends_alike(const char *typed, const char *name, bool keep_arguments, bool whole)
{
    char *end = simplified(typed, true), *all = simplified(name, keep_arguments);
    size_t length = strlen(end), before = strlen(all) - length;
    bool alike = length <= strlen(all) && strcmp(all + before, end) == 0 &&
                 (!before || (!whole && all[before - 1] == ':'));
    free(end);
    free(all);
    return alike;
}

bool listing_name_matches(const char *typed, const char *name, bool exactly)
{
    if (strcmp(typed, name) == 0)
        return true;
    return !exactly && strpbrk(name, ":<[") &&
           (ends_alike(typed, name, true, false) || ends_alike(typed, name, false, false));
}

static bool matches_with_parameters(const char *typed, const char *symbol, bool exactly)
{
    char *full = demangle_in_full(symbol), *plain = demangle(symbol);
    bool matches = ends_alike(typed, full, true, true);
    /* The return type of a template, the const of a method and a clone's suffix may be left out. */
    char *name = strstr(full, plain) ?: full, *end = strrchr(full, ')');
    matches |= ends_alike(typed, name, true, exactly);
    if (!matches && !exactly && end && end > name) {
        end[1] = '\0';
        matches = ends_alike(typed, name, true, false) || ends_alike(typed, name, false, false);
    }
    free(full);
    free(plain);
    return matches;
}

bool listing_symbol_matches(const char *typed, const char *symbol, bool exactly)
{
    if (strcmp(typed, symbol) == 0)
        return true;
    if (!is_mangled(symbol) && !strchr(symbol, '.'))
        return false;
    char *name = demangle(symbol);
    bool matches = listing_name_matches(typed, name, exactly) ||
                   (strchr(typed, '(') && matches_with_parameters(typed, symbol, exactly));
    free(name);
    return matches;
}
