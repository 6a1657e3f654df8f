/* The source "preload": the bytes that a command allocates, sends or receives, with stacks. It
 * needs no privilege: the command loads tools/preload/ through LD_PRELOAD and samples itself.
 *
 * A source measures one metric; add one for each, and tell their records apart by record->source.
 * It emits RECORD_SAMPLE with sample.weight in bytes, sample.event NULL, and a raw stack whose leaf
 * is the caller of malloc or send. Samples that found the ring full come as RECORD_GAP and
 * RECORD_LOST. It adds its own notes on blind spots and losses. */
#pragma once

#include "recorder/recorder.h"

enum preload_metric {
    PRELOAD_ALLOCATED,
    PRELOAD_SENT,
    PRELOAD_RECEIVED,
};

/* The recorder owns the result. Fails unless the target is just a command. */
struct source *preload_source_add(struct recorder *recorder, enum preload_metric metric,
                                  struct error *error);

/* After recorder_run. NULL if the metric was measured. Otherwise a sentence on why not (a static
 * program, Go, set-uid, an allocator of its own): the total is then unknown, and not 0. */
const char *preload_source_unmeasured(const struct source *source);
