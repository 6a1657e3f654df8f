/* Finds out which kind of event one name is, by asking the cheapest source of names first. */
#pragma once

#include "core/events/event.h"

/* Appends the event called `name`, which has no modifiers. A glob may append several. */
int event_lookup(struct event_list *list, const char *name, struct error *error);
