/* Where the lines go as they happen: files, or the terminal. */
#pragma once

#include "analysis/flight.h"
#include "analysis/perfetto.h"
#include "analysis/timeline.h"
#include "base/outfile.h"
#include "base/text.h"
#include "cli/options.h"

enum output_format {
    OUTPUT_TEXT,
    OUTPUT_JSON_LINES,
    OUTPUT_PERFETTO,
};

struct output {
    struct outfile file;
    enum output_format format;
    struct flight flight; /* used if it has a window */
    bool begun;           /* an entry has been written */
    bool ended;           /* its reader has gone, or a write has failed */
};

struct outputs {
    uint64_t flight_ns; /* if not 0, write only this much before each stall */
    struct recorder *recorder;
    VECTOR(struct output) all;
    struct text text_line, json_line;
    struct timeline *timeline;
    bool wants_perfetto;
    struct perfetto perfetto;
};

/* Opens each path, or `default_fd` if there are none. `json` is for names with no extension. */
int outputs_open(struct outputs *outputs, const struct string_list *paths, int default_fd,
                 bool json, struct error *error);
/* Asks for what the open formats need of the timeline. Call it before timeline_attach. */
void outputs_adjust(struct outputs *outputs, struct timeline_options *options);
/* Writes the timeline's entries from now on, and stops the run once nobody reads them. */
void outputs_attach(struct outputs *outputs, struct recorder *recorder, struct timeline *timeline);
/* Gives the files their names. A pipe that its reader closed is no failure. */
int outputs_commit(struct outputs *outputs, struct error *error);
/* Whether every reader has gone, as `head` does. */
bool outputs_abandoned(const struct outputs *outputs);
void outputs_free(struct outputs *outputs);
