/* What samples are labelled with: host, service, the user's labels, binary and build_id. */
#pragma once

#include "agent/exporter.h"
#include "agent/services.h"
#include "cli/options.h"

/* For --label KEY=VALUE; `value` is a struct common_labels. A later one replaces an earlier. */
option_parser option_label;
/* For --service NAME. */
option_parser option_service;

/* NULL if there is no such label. */
const char *labelling_value(const struct common_labels *labels, const char *key);
/* Adds the host and the service, where they were not given. */
void labelling_complete(struct common_labels *labels, const struct target_spec *target);
void labelling_free(struct common_labels *labels);

/* The labels of the sample being delivered, in `table`. Without `services` it gets no service. */
label_set_id labelling_of_sample(struct stack_table *table, struct stacks *stacks,
                                 struct services *services, const struct sample *sample);
