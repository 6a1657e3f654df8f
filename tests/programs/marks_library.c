/* A shared library with its own copy of cst.h. It is also valid C99 and C++11. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include <cst.h>

__attribute__((visibility("default"))) void library_mark(void);

void library_mark(void)
{
    cst_mark("library");
}
