/* From a probe's name to its sites. */
#pragma once

#include "core/events/event.h"
#include "core/uprobes/file.h"
#include "core/uprobes/probe.h"

bool probe_is_named(const char *name);
/* Appends an event for each function or USDT probe that `name` matches. */
int probe_lookup(struct event_list *list, const char *name, struct error *error);
void probe_free(struct probe *probe);

/* Whether an argument is in memory, so that a record should hold the top of the stack. */
bool probe_reads_memory(const struct probe *probe);

/* The rest is for the two finders, which collect what `pattern` matches in a file. */
struct probe_list {
    VECTOR(struct probe) probes;
};

/* Adds the site to the probe of that name, unless some probe has it already. */
void probe_list_add(struct probe_list *list, const char *name, const struct probe_site *site);
int probe_find_functions(struct probe_file *file, const char *pattern, enum probe_kind kind,
                         struct probe_list *found, struct error *error);
int probe_find_usdt(const struct probe_file *file, const char *pattern, struct probe_list *found,
                    struct error *error);
/* Reads one argument as the assembler wrote it: "-4@%edi", "8@-24(%rbp)", "8@[sp, 16]". */
struct probe_operand probe_operand_parse(const char *text);
