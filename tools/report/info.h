/* --info: what a recording holds. Its machine, command, streams, counts, labels and notes. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "store/recording_reader.h"

/* `table` holds this recording alone. */
json_t *info_json(struct recording *recording, const struct stack_table *table, const char *path,
                  struct error *error);
/* Shows that document to people, so that the two forms cannot differ. */
void info_print(const json_t *info, FILE *stream);
