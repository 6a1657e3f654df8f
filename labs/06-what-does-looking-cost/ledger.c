/* The program of lab 6's exercise: posts a fixed batch of entries, and marks what it does. */
#include <cst.h>

#include "labkit/workload.h"

static KEEP_APART void post_entry(unsigned lines)
{
    for (unsigned line = 0; line < lines; line++) {
        WORK(700);
        cst_mark("line posted");
    }
}

int main(void)
{
    for (unsigned entry = 0; entry < 12000; entry++)
        post_entry(1 + entry % 7);
    return 0;
}
