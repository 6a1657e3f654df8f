/* Hoare's FIND: quicksort that goes on only in the half that holds the wanted rank. */
#include "base/stats/quantile.h"

#include <math.h>
#include <stdint.h>

double quantile(double *values, size_t count, double fraction)
{
    if (!count)
        return NAN;
    /* 0.9 * 10 may come out a hair over 9. */
    ptrdiff_t rank = (ptrdiff_t)fmax(ceil(fraction * (double)count - 1e-6), 1) - 1;
    uint64_t scatter = 0;
    for (ptrdiff_t low = 0, high = (ptrdiff_t)count - 1; low < high;) {
        scatter += UINT64_C(0x9e3779b97f4a7c15);
        double pivot = values[low + (ptrdiff_t)(scatter % (uint64_t)(high - low + 1))];
        ptrdiff_t left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (values[right] > pivot)
                right--;
            if (left <= right) {
                double moved = values[left];
                values[left++] = values[right];
                values[right--] = moved;
            }
        }
        if (right < rank)
            low = left;
        if (rank < left)
            high = right;
    }
    return values[rank];
}
