/* What is known of a stall beyond its times: its stack, its cause, and who held it up. */
#pragma once

#include "base/text.h"
#include "models/trace/timeline.h"

/* "at least 500.2 ms blocked on a lock in span pool_acquire in request 17  main > handle > ...",
 * with no newline. */
void stall_format_line(struct text *line, const struct timeline_entry *entry);
/* Unless it is idle, a line for the holder and for each waker, each begun with a newline and
 * `indent` spaces. */
void stall_format_chain(struct text *text, const struct timeline_entry *entry, int indent);
/* The members from "fields" on, without the key "fields" itself and the closing brace. */
void stall_format_json(struct text *line, const struct timeline_entry *entry);
