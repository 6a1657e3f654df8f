#include "base/json.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

json_t *json_text(const char *string)
{
    if (!string)
        return json_null();
    struct text quoted = {0};
    text_add_json(&quoted, string, strlen(string));
    json_t *value = json_loads(quoted.bytes, JSON_DECODE_ANY, NULL);
    text_free(&quoted);
    return value;
}

json_t *json_measured(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_notes(const struct notes *notes)
{
    json_t *array = json_array();
    vector_each (line, &notes->lines)
        json_array_append_new(array, json_text(*line));
    return array;
}

void json_write(json_t *document, FILE *stream)
{
    json_dumpf(document, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    fputc('\n', stream);
    json_decref(document);
}
