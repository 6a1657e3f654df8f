#include <string.h>

#include "annotate/output/print.h"
#include "base/io/file.h"
#include "cli/report.h"

enum {
    FEWEST_COLUMNS = 20
};

static const double HOT_SHARE = 0.10, WARM_SHARE = 0.01;

void print_style(const struct printer *printer, enum style style)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "0", [STYLE_HEADING] = "1", [STYLE_HOT] = "1;31", [STYLE_WARM] = "33",
        [STYLE_FAINT] = "2", [STYLE_SOURCE] = "36", [STYLE_REASON] = "35"};
    if (printer->annotation->colour)
        fprintf(printer->stream, "\033[%sm", codes[style]);
}

void print_amount_heading(const struct printer *printer)
{
    bool counted = !printer->annotation->profile->uncounted;
    fprintf(printer->stream, "  share %s %9s", counted ? "±  95%" : "      ",
            counted ? "samples" : "weight");
}

void print_amount(const struct printer *printer, struct amount amount)
{
    const struct profile *profile = printer->annotation->profile;
    if (!amount.weight) {
        fprintf(printer->stream, "%*s", AMOUNT_COLUMNS, "");
        return;
    }
    struct share share = share_of_listing(printer->listing, profile, amount);
    print_style(printer, share.value >= HOT_SHARE    ? STYLE_HOT
                         : share.value >= WARM_SHARE ? STYLE_WARM
                                                     : STYLE_PLAIN);
    if (profile->uncounted)
        fprintf(printer->stream, " %5.1f%% %16s", 100 * share.value,
                profile_weight_text(profile, (double)amount.weight).text);
    else
        fprintf(printer->stream, " %5.1f%% ± %4.1f %9s", 100 * share.value,
                100 * share_margin(share), with_commas(amount.samples).text);
    print_style(printer, STYLE_PLAIN);
}

void add_place(struct text *text, const struct listing *listing, struct source_line line)
{
    const char *file = path_basename(stack_table_string(listing->table, line.file));
    text_add_printable_string(text, file);
    text_printf(text, ":%u", line.line);
}

void add_source(struct text *text, const struct printer *printer, struct source_line line)
{
    const char *source = source_texts_line(printer->annotation->sources, printer->listing, line);
    add_place(text, printer->listing, line);
    if (source)
        text_printf(text, "  %s", source + strspn(source, " "));
}

size_t print_cut(const struct printer *printer, const char *text, size_t columns)
{
    size_t wanted = report_columns(text), length = 0, bytes = strlen(text);
    if (!columns || wanted <= columns) {
        fputs(text, printer->stream);
        return wanted;
    }
    for (size_t column = 1; column < columns; column++)
        length += utf8_length(text + length, bytes - length);
    fprintf(printer->stream, "%.*s…", (int)length, text);
    return columns;
}

size_t columns_left(const struct printer *printer, size_t used)
{
    if (!printer->annotation->width)
        return 0;
    return printer->annotation->width > used + FEWEST_COLUMNS ? printer->annotation->width - used
                                                              : FEWEST_COLUMNS;
}
