#include "models/count/series.h"

#include <math.h>

static unsigned __int128 sum_of(const struct count_series *series)
{
    unsigned __int128 sum = 0;
    vector_each (value, &series->values)
        sum += *value;
    return sum;
}

uint64_t count_series_mean(const struct count_series *series)
{
    size_t runs = series->values.count;
    return runs ? (uint64_t)((sum_of(series) + runs / 2) / runs) : 0;
}

double student_t_95(size_t degrees_of_freedom)
{
    static const double few[] = {INFINITY, 12.7062, 4.3027, 3.1824, 2.7764,
                                 2.5706,   2.4469,  2.3646, 2.3060, 2.2622};
    if (degrees_of_freedom < ARRAY_LENGTH(few))
        return few[degrees_of_freedom];
    /* Fisher's expansion around the normal quantile. From here on it is right to three decimals. */
    double z = 1.959964, z2 = z * z, n = (double)degrees_of_freedom;
    double first = (z2 + 1) / 4;
    double second = ((5 * z2 + 16) * z2 + 3) / 96;
    double third = (((3 * z2 + 19) * z2 + 17) * z2 - 15) / 384;
    return z * (1 + (first + (second + third / n) / n) / n);
}

bool count_series_spread(const struct count_series *series, struct count_spread *spread)
{
    if (series->values.count < 2)
        return false;
    double runs = (double)series->values.count, squares = 0;
    spread->mean = (double)sum_of(series) / runs;
    vector_each (value, &series->values)
        squares += ((double)*value - spread->mean) * ((double)*value - spread->mean);
    spread->deviation = sqrt(squares / (runs - 1));
    spread->margin = student_t_95(series->values.count - 1) * spread->deviation / sqrt(runs);
    return true;
}
