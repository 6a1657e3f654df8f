/* A collector that is fed by the source "preload", in a command that cst starts. */
#pragma once

#include "capture/capture.h"
#include "recorder/preload/source.h"

/* If the command turns out not to load the library, the recording gets a note and no stream. */
int capture_preloaded(struct capture *capture, enum preload_metric metric, struct error *error);
