#include "base/stats/student.h"

#include <math.h>

enum {
    DEGREES_MAX = 1000, /* more are taken as this many, which errs by under 1%, on the safe side */
    HALVINGS = 60,
};

/* P(|T| > t). For whole degrees of freedom it is a finite series in the cosine of atan(t/sqrt(n)),
 * with one form for odd n and one for even. */
static double tails(double t, double degrees)
{
    if (isinf(degrees))
        return erfc(t / M_SQRT2);
    int n = (int)fmin(fmax(degrees, 1), DEGREES_MAX);
    double angle = atan(t / sqrt(n)), cosine = cos(angle);
    double term = n % 2 ? cosine : 1, sum = 0;
    for (int power = n % 2; power <= n - 2; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return 1 - (n % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum);
}

double student_critical(double alpha, double degrees)
{
    double low = 0, high = 1 / alpha + 1; /* beyond it even for one degree of freedom */
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (low + high) / 2;
        if (tails(middle, degrees) > alpha)
            low = middle;
        else
            high = middle;
    }
    return high;
}
