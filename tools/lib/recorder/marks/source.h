/* The source "marks": what the target says about itself through cst.h. It needs no privilege.
 *
 * It emits RECORD_MARK. For marks that were overwritten, got no ring or made no sense it emits a
 * RECORD_GAP and a RECORD_LOST, with the thread's id when they concern one thread and else -1.
 */
#pragma once

#include "recorder/recorder.h"

/* The recorder owns the result. */
struct source *marks_source_add(struct recorder *recorder);
