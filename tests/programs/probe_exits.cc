/* Calls each function with 0 to 9. They end in every way that C++ has; odd numbers throw. */
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "burn.h"

static volatile long sink;

extern "C" {
KEEP_APART long lookup(long key)
{
    if (key % 2)
        throw std::runtime_error("no such key");
    return key * 10;
}

KEEP_APART long forward(long key)
{
    return lookup(key);
}

KEEP_APART long forward_twice(long key)
{
    return forward(key);
}

KEEP_APART long leave_file(long key)
{
    return strtol(key ? "1" : "0", nullptr, 10);
}

KEEP_APART long rescue(long key)
{
    try {
        return lookup(key) + 1;
    } catch (const std::exception &) {
        return -1;
    }
}

KEEP_APART long choose(long key)
{
    switch (key) {
    case 0:
        return sink + 5;
    case 1:
        return sink * 3 + 6;
    case 2:
        return sink ^ 7;
    case 3:
        return 8 - sink;
    case 4:
        return sink | 9;
    default:
        return key;
    }
}

KEEP_APART void nothing(long /*key*/)
{
}

long (*chosen[])(long) = {lookup, lookup};

KEEP_APART long dispatch(long key)
{
    return chosen[key & 1](key);
}
}

int main()
{
    int caught = 0;
    for (long key = 0; key < 10; key++) {
        nothing(key);
        for (auto function :
             {lookup, forward, forward_twice, leave_file, rescue, choose, dispatch}) {
            try {
                function(key);
            } catch (const std::exception &) {
                caught++;
            }
        }
    }
    printf("caught %d\n", caught);
}
