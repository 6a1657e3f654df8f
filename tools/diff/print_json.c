#include "base/json.h"
#include "diff/print.h"
#include "profile/compare/difference_json.h"

void print_json(const struct difference *difference, FILE *stream)
{
    json_write(difference_json(difference), stream);
}
