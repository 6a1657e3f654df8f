/* Result first: each function's hot lines and their reasons, then its code, then the caveats. */
#include <inttypes.h>

#include "annotate/output/print.h"
#include "base/io/file.h"
#include "cli/report.h"
#include "profile/summary.h"

enum {
    HOT_LINES = 6
};

static void print_function_heading(const struct printer *printer)
{
    const struct profile *profile = printer->annotation->profile;
    const struct listing *listing = printer->listing;
    struct share share = profile_share(profile, listing->amount);
    print_style(printer, STYLE_HEADING);
    report_print_safely(listing->function, printer->stream);
    print_style(printer, STYLE_PLAIN);
    fputs(" in ", printer->stream);
    report_print_safely(path_basename(listing->module), printer->stream);
    if (!listing->amount.weight)
        fputs(" has no samples.\n\n", printer->stream);
    else if (profile->uncounted)
        fprintf(printer->stream, ": %.1f%% of the profile.\n\n", 100 * share.value);
    else
        fprintf(printer->stream,
                ": %s sample%s, %.1f%% ± %.1f of all. The shares below are of these.\n\n",
                with_commas(listing->amount.samples).text, plural(listing->amount.samples),
                100 * share.value, 100 * share_margin(share));
}

static void print_hot_line(const struct printer *printer, const struct line_total *total)
{
    struct text words = {0};
    add_source(&words, printer, total->line);
    if (total->caller.line) {
        text_add(&words, "  [inlined at ");
        add_place(&words, printer->listing, total->caller);
        text_add_char(&words, ']');
    }
    print_amount(printer, total->amount);
    fputs("  ", printer->stream);
    print_cut(printer, words.bytes,
              total->caller.line ? 0 : columns_left(printer, AMOUNT_COLUMNS + 2));
    fputc('\n', printer->stream);
    text_free(&words);
}

static void print_hot_lines(const struct printer *printer)
{
    struct line_totals totals = line_totals_of(printer->listing);
    if (!totals.all.count)
        return;
    print_amount_heading(printer);
    fputs("  line\n", printer->stream);
    struct amount rest = {0};
    size_t shown = printer->annotation->all || totals.all.count <= HOT_LINES + 1 ? totals.all.count
                                                                                 : HOT_LINES;
    for (size_t i = 0; i < totals.all.count; i++) {
        if (i < shown)
            print_hot_line(printer, &totals.all.items[i]);
        else
            amount_add(&rest, totals.all.items[i].amount);
    }
    if (rest.weight) {
        print_amount(printer, rest);
        fprintf(printer->stream, "  %zu other lines\n", totals.all.count - shown);
    }
    fputc('\n', printer->stream);
    vector_free(&totals.all);
}

static void print_reason(const struct printer *printer, const struct reason *reason, bool first)
{
    const struct instruction *culprit =
        listing_instruction_holding(printer->listing, reason->culprit);
    FILE *stream = printer->stream;
    print_style(printer, STYLE_REASON);
    fprintf(stream, "  %s (%s)", reason_kind_name(reason->kind),
            reason_source_name(reason->source));
    print_style(printer, STYLE_PLAIN);
    fputs(": ", stream);
    report_print_safely(reason->evidence, printer->stream);
    fputc('\n', stream);
    if (culprit) {
        struct source_line line = line_of_instruction(printer->listing, culprit);
        struct text words = {0};
        if (line.line) {
            add_source(&words, printer, line);
            fprintf(stream, "    %s\n", words.bytes);
        }
        fprintf(stream, "    %" PRIx64 "  ", culprit->address);
        report_print_safely(culprit->text, printer->stream);
        fputc('\n', stream);
        text_free(&words);
    }
    if (first)
        fprintf(stream, "    %s\n", reason_advice(reason->kind));
}

static void print_verdict(const struct printer *printer, const struct verdict *verdict)
{
    const struct listing *listing = printer->listing;
    FILE *stream = printer->stream;
    print_style(printer, STYLE_HEADING);
    if (verdict->loop == NO_LOOP)
        fputs("Why, outside any loop", stream);
    else
        fprintf(stream, "Why, in the loop at %" PRIx64,
                listing->instructions.items[listing->loops.items[verdict->loop].header].address);
    print_style(printer, STYLE_PLAIN);
    fprintf(stream, " (%.1f%%): %s. %s\n",
            100 * share_of_listing(listing, printer->annotation->profile, verdict->amount).value,
            verdict->reason_count ? reason_kind_name(verdict->reasons[0].kind)
                                  : verdict_kind_name(verdict->kind),
            verdict->summary);
    for (size_t i = 0; i < verdict->reason_count; i++)
        print_reason(printer, &verdict->reasons[i], i == 0);
    fputc('\n', stream);
}

int annotation_write_text(const struct annotation *annotation, FILE *stream,
                          UNUSED struct error *error)
{
    struct printer printer = {.annotation = annotation, .stream = stream};
    struct text headline = {0};
    summary_headline(annotation->profile, &headline);
    fputc('\n', stream);
    report_print_safely(annotation->heading ?: annotation->profile->title ?: "profile", stream);
    fprintf(stream, ": %s\n\n", headline.bytes);
    text_free(&headline);

    for (size_t i = 0; i < annotation->listings.all.count; i++) {
        printer.listing = &annotation->listings.all.items[i];
        print_function_heading(&printer);
        print_hot_lines(&printer);
        if (annotation->verdicts)
            vector_each (verdict, &annotation->verdicts[i].all)
                print_verdict(&printer, verdict);
        print_code(&printer);
    }
    report_notes(annotation->notes, stream);
    if (!annotation->verdicts)
        fputs("Not seen: why an instruction is slow. `cst annotate --why -- COMMAND` looks into "
              "that.\n",
              stream);
    return 0;
}
