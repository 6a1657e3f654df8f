/* Small additions to Jansson, which builds every JSON document that is written once per run. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/notes.h"

/* Like json_string, but any bytes will do (see text_add_json), and NULL gives null. */
json_t *json_text(const char *string);
/* Like json_real, but NAN and the infinities give null. */
json_t *json_measured(double value);
/* An array of the notes' sentences. */
json_t *json_notes(const struct notes *notes);
/* Writes `document`, indented and with a last newline, and releases it. */
void json_write(json_t *document, FILE *stream);
