/* Reads one instruction a line, in hexadecimal, and prints its size, flow and distance. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/uprobes/code.h"

int main(void)
{
    static const char *const flows[] = {"next", "return", "jump", "branch", "import", "indirect"};
    for (char line[256]; fgets(line, sizeof line, stdin);) {
        uint8_t bytes[32];
        memset(bytes, 0x90, sizeof bytes); /* so that the size is not given away */
        char *next = line;
        for (size_t i = 0; i < sizeof bytes && *next != '\n'; i++)
            bytes[i] = (uint8_t)strtoul(next, &next, 16);
        struct probe_instruction found = probe_code_decode(bytes, sizeof bytes);
        printf("%zu %s %lld\n", found.size, flows[found.flow], (long long)found.distance);
    }
    return 0;
}
