#include "diff/gate.h"

#include "base/text.h"

/* When one function gets cheaper, the shares of all others rise. So where the total fell,
 * a share is measured against the old total, of which the new one is `scale`. */
static double growth_of(struct change share, double scale)
{
    return share.significant ? share.after * scale - share.before : 0;
}

char *gate_breach(const struct difference *difference, double percent)
{
    struct change total = difference->total;
    double ratio = total.significant ? total.after / total.before : 1;
    if (100 * (ratio - 1) > percent)
        return xasprintf("The total grew by %.1f%%, which is over %g%%.", 100 * (ratio - 1),
                         percent);
    /* One run a side cannot show that the total fell, but nor may that fail the other functions. */
    bool fell = (total.significant || difference->total_stands_out) && total.after < total.before;
    double scale = fell ? total.after / total.before : 1;
    vector_each (function, &difference->functions) {
        double points = 100 * growth_of(function->self, scale);
        if (points <= percent)
            points = 100 * growth_of(function->total, scale);
        if (points > percent) {
            struct text text = {0};
            text_add_printable_string(&text, function->name);
            text_printf(&text, " grew by %.1f points, which is over %g.", points, percent);
            return text.bytes;
        }
    }
    return NULL;
}
