#include "fuzz.h"
#include "store/selector.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    struct selector selector = {0}, again = {0};
    struct text first = {0}, second = {0};
    struct error error;
    if (selector_parse(&selector, text, &error) == 0) {
        selector_write(&selector, &first);
        if (first.length <= SELECTOR_BYTES_MAX) {
            MUST_HOLD(selector_parse(&again, first.bytes, &error) == 0);
            selector_write(&again, &second);
            MUST_HOLD(strcmp(first.bytes, second.bytes) == 0);
        }
        vector_each (condition, &again.conditions)
            if (condition->comparison == IS || condition->comparison == AT_MOST)
                MUST_HOLD(condition_holds(condition, condition->value));
            else
                condition_holds(condition, text);
    }
    selector_free(&selector);
    selector_free(&again);
    text_free(&first);
    text_free(&second);
    free(text);
    return 0;
}
