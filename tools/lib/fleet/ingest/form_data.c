#include "fleet/ingest/form_data.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"

enum {
    BOUNDARY_MAX = 70, /* RFC 2046 */
    PART_HEADERS_MAX = 4096,
    PARTS_MAX = 16,
};

bool form_data_is(const char *content_type)
{
    return content_type && strcasestr(content_type, "multipart/form-data") == content_type;
}

/* The value of `; key=value` or `; key="value"` in a header's first line. */
static struct byte_span header_parameter(const char *at, const char *key)
{
    while (*(at += strcspn(at, ";\r")) == ';') {
        at += 1 + strspn(at + 1, " \t");
        size_t key_length = strcspn(at, "=;\r");
        bool wanted = key_length == strlen(key) && strncasecmp(at, key, key_length) == 0;
        if (*(at += key_length) != '=')
            continue;
        bool quoted = *++at == '"';
        struct byte_span value = {at + quoted, strcspn(at + quoted, quoted ? "\"\r" : "; \t\r")};
        if (wanted)
            return value;
        at = value.bytes + value.size;
    }
    return (struct byte_span){0};
}

static bool part_is_named(const char *headers, size_t length, const char *name)
{
    char *copy = xstrndup(headers, length);
    const char *header = strcasestr(copy, "\ncontent-disposition:");
    struct byte_span found = header_parameter(header ?: "", "name");
    bool same = found.bytes && found.size == strlen(name) && !memcmp(found.bytes, name, found.size);
    free(copy);
    return same;
}

int form_data_find(const char *content_type, struct byte_span body, const char *name,
                   struct byte_span *field, struct error *error)
{
    struct byte_span boundary = header_parameter(content_type, "boundary");
    if (!boundary.size || boundary.size > BOUNDARY_MAX)
        return error_usage(error, "the form's Content-Type has no boundary of 1 to %d characters",
                           BOUNDARY_MAX);
    char delimiter[BOUNDARY_MAX + sizeof "\r\n--"];
    size_t length = (size_t)snprintf(delimiter, sizeof delimiter, "\r\n--%.*s", (int)boundary.size,
                                     boundary.bytes);
    *field = (struct byte_span){0};

    /* Only the first delimiter may lack the line end before it. */
    const char *end = body.bytes + body.size;
    const char *at = memmem(body.bytes, body.size, delimiter + 2, length - 2);
    at = at ? at + length - 2 : end;
    for (unsigned part = 0; end - at >= 2; part++) {
        if (memcmp(at, "--", 2) == 0)
            return 0;
        if (part == PARTS_MAX)
            return error_usage(error, "the form has more parts than the limit of %d", PARTS_MAX);
        size_t room = end - at < PART_HEADERS_MAX ? (size_t)(end - at) : PART_HEADERS_MAX;
        const char *blank = memmem(at, room, "\r\n\r\n", 4);
        const char *content = blank ? blank + 4 : end;
        const char *next = memmem(content, (size_t)(end - content), delimiter, length);
        if (!blank || !next)
            break;
        if (!field->bytes && part_is_named(at, (size_t)(blank - at), name))
            *field = (struct byte_span){content, (size_t)(next - content)};
        at = next + length;
    }
    return error_usage(error, "the form is damaged or cut short");
}
