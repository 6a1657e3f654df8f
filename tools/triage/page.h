/* A triage result as one HTML page that needs no network. */
#pragma once

#include <stdio.h>

#include "triage/result.h"

/* (page_write is the page of a profile alone: see profile/flamegraph/page.h.) */
void triage_page_write(const struct triage_result *result, FILE *stream);
