/* Any bytes as text in SVG and HTML. What is unprintable becomes \xNN, as in text_add_printable. */
#pragma once

#include <stdio.h>

#include "base/notes.h"

/* For an element's content or a quoted attribute. */
void markup_write_text(const char *string, FILE *stream);
/* A quoted JSON string with no '<' in it, so that it cannot end the <script> that holds it. */
void markup_write_json_string(const char *string, FILE *stream);
/* An array of such strings, which is empty for NULL. */
void markup_write_json_notes(const struct notes *notes, FILE *stream);
