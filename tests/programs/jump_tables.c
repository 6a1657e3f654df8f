/* Each way in which a compiler jumps through a table or a pointer. It is read, and never run. */
#include <stdlib.h>

volatile int sink;

/* The cases differ, or the compiler would look up a number and not jump. */
#define CASES(first)      \
    case (first):         \
        sink = sink + 11; \
        break;            \
    case (first) + 1:     \
        sink = sink * 23; \
        break;            \
    case (first) + 2:     \
        sink = sink ^ 37; \
        break;            \
    case (first) + 3:     \
        sink = sink / 41; \
        break;            \
    case (first) + 4:     \
        sink = sink | 53; \
        break;            \
    case (first) + 5:     \
        sink = sink & 67; \
        break;            \
    case (first) + 6:     \
        sink = sink << 3; \
        break;            \
    case (first) + 7:     \
        sink = sink % 71; \
        break

void in_a_loop(const char *text)
{
    for (; *text; text++) {
        switch (*text) {
            CASES('a');
            CASES('k');
        default:
            sink = 0;
        }
    }
}

/* The second table follows the first, and only a case of the first leads to its jump. */
void nested(void)
{
    while (sink) {
        switch (sink) {
            CASES(1);
            CASES(9);
        case 17:
            switch (sink) {
                CASES(0);
                CASES(8);
            default:
                abort();
            }
            break;
        default:
            return;
        }
    }
}

void masked(unsigned kind)
{
    switch (kind & 15) {
        CASES(0);
        CASES(8);
    }
}

void threaded(const unsigned char *code)
{
    static const void *const cases[] = {&&add, &&multiply, &&count_down, NULL, &&divide, &&end};
    goto *cases[*code++];
add:
    sink = sink + 11;
    goto *cases[*code++];
multiply:
    sink = sink * 23;
    goto *cases[*code++];
count_down:
    do
        sink = sink - 3;
    while (sink > 0);
    goto *cases[*code++];
divide:
    sink = sink / 41;
    goto *cases[*code++];
end:
    sink = 0;
}

/* The program holds the addresses themselves, so no table says where these jumps go. */
void direct_threaded(void **code)
{
    code[0] = &&add, code[1] = &&end;
    while (sink > 100)
        sink = sink - 5;
    goto *code[sink];
add:
    sink = sink + 11;
    goto *code[sink];
end:
    do
        sink = sink - 3;
    while (sink > 0);
}

void tail_call(void (*const *handlers)(void))
{
    do
        sink = sink - 3;
    while (sink > 0);
    handlers[sink]();
}

int main(void)
{
    return 0;
}
