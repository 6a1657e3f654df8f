/* The fields of a timeline's entry by name, for filters. */
#pragma once

#include "models/trace/timeline.h"

/* A filter_lookup, whose context is the entry. A tracepoint's own field hides a common one. */
struct field_value entry_field(const char *name, const void *context);
/* VALUE_NONE if it has none, or that is not known. */
struct field_value entry_duration(const struct timeline_entry *entry);

/* Adds the fields that every entry of this kind has; a payload may give it more. */
void entry_field_names(enum entry_kind kind, struct field_names *names);

/* "ENOENT" for a system call that failed; otherwise NULL. */
const char *paired_call_errno(const struct paired_call *call);
