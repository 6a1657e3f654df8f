/* Binary search. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The first `index` from `start` on for which `condition` holds, or else `end`. The condition is an
 * expression in `index`, and once it holds, it must hold for every later one. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `index` is declared, and `field` is a member */
#define search_first(index, start, end, condition)    \
    ({                                                \
        size_t low_ = (start), high_ = (end);         \
        while (low_ < high_) {                        \
            size_t index = low_ + (high_ - low_) / 2; \
            if (condition)                            \
                high_ = index;                        \
            else                                      \
                low_ = index + 1;                     \
        }                                             \
        low_;                                         \
    })

/* For a vector that is sorted by an unsigned `field`: how many items have it at or below `key`, and
 * how many below. Each is the index of the first item of the rest. */
#define vector_count_up_to(vector, field, key) \
    search_first(at_, 0, (vector)->count, (vector)->items[at_].field > (key))
#define vector_count_below(vector, field, key) \
    search_first(at_, 0, (vector)->count, (vector)->items[at_].field >= (key))
/* NOLINTEND(bugprone-macro-parentheses) */
