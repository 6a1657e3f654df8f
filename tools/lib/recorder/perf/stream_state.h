#pragma once

#include "recorder/perf/reader.h"
#include "recorder/perf/stream.h"

#define perf_stream perf_reader
