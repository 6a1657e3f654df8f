/* A triage result as text for people, and as JSON. */
#pragma once

#include <stdio.h>

#include "triage/result.h"

void triage_write_text(const struct triage_result *result, FILE *stream);
void triage_write_json(const struct triage_result *result, FILE *stream);
