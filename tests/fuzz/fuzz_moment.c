#include "fuzz.h"
#include "store/time_spec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    struct moment moment;
    struct error error;
    if (moment_parse(text, UINT64_C(1772366400000000000), &moment, &error) == 0)
        MUST_HOLD(moment.kind != MOMENT_NONE);
    free(text);
    return 0;
}
