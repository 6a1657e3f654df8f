/* The instructions in the order of their addresses. Each source line stands beside the first of
 * its instructions if the terminal is wide, and otherwise above it. */
#include <inttypes.h>
#include <string.h>

#include "annotate/output/folding.h"
#include "annotate/output/print.h"

enum {
    SIDE_BY_SIDE_COLUMNS = 130,
    TEXT_COLUMNS_MAX = 46, /* of an instruction that has source beside it */
    DEPTH_MAX = 8,
};

struct layout {
    const struct printer *printer;
    const struct listing *listing;
    bool *shown;
    bool side_by_side;
    int address_columns;
    unsigned depth;
    size_t text_columns;
};

static struct layout lay_out(const struct printer *printer)
{
    const struct listing *listing = printer->listing;
    struct layout layout = {printer, listing, folding_choose(listing, printer->annotation->all),
                            .address_columns = (int)strlen("address")};
    for (size_t i = 0; i < listing->instructions.count; i++) {
        const struct instruction *instruction = &listing->instructions.items[i];
        if (!layout.shown[i])
            continue;
        int digits = snprintf(NULL, 0, "%" PRIx64, instruction->address);
        size_t length = strnlen(instruction->text, TEXT_COLUMNS_MAX);
        unsigned depth =
            instruction->loop == NO_LOOP ? 0 : listing->loops.items[instruction->loop].depth;
        layout.address_columns = digits > layout.address_columns ? digits : layout.address_columns;
        layout.text_columns = length > layout.text_columns ? length : layout.text_columns;
        layout.depth = depth > layout.depth && depth <= DEPTH_MAX ? depth : layout.depth;
        layout.side_by_side |= printer->annotation->width >= SIDE_BY_SIDE_COLUMNS &&
                               line_of_instruction(listing, instruction).line;
    }
    return layout;
}

static size_t margin_columns(const struct layout *layout)
{
    return AMOUNT_COLUMNS + 2 + (size_t)layout->address_columns + 1 + layout->depth + 1;
}

enum row {
    ROW_ABOVE,
    ROW_OWN,
    ROW_BELOW,
};

static const char *bracket(const struct loop *loop, size_t index, enum row row)
{
    bool first = index == loop->first, last = index == loop->last;
    if (row != ROW_OWN)
        return (row == ROW_ABOVE ? first : last) ? " " : "│";
    return first && last ? "[" : first ? "┌" : last ? "└" : "│";
}

/* A bracket for each loop that the instruction is in, outermost first. */
static void print_brackets(const struct layout *layout, size_t index, enum row row)
{
    const char *marks[DEPTH_MAX] = {0};
    const struct loop *loops = layout->listing->loops.items;
    for (int loop = layout->listing->instructions.items[index].loop; loop != NO_LOOP;
         loop = loops[loop].parent)
        if (loops[loop].depth <= DEPTH_MAX)
            marks[loops[loop].depth - 1] = bracket(&loops[loop], index, row);
    fputc(' ', layout->printer->stream);
    for (unsigned depth = 0; depth < layout->depth; depth++)
        fputs(marks[depth] ?: " ", layout->printer->stream);
    fputc(' ', layout->printer->stream);
}

/* A row of words above or below an instruction. Empties `words`. */
static void print_remark(const struct layout *layout, size_t index, enum row row, enum style style,
                         struct text *words)
{
    const struct printer *printer = layout->printer;
    fprintf(printer->stream, "%*s", AMOUNT_COLUMNS + 2 + layout->address_columns, "");
    print_brackets(layout, index, row);
    print_style(printer, style);
    print_cut(printer, text_string(words), columns_left(printer, margin_columns(layout)));
    print_style(printer, STYLE_PLAIN);
    fputc('\n', printer->stream);
    text_free(words);
}

static void print_loop_starts(const struct layout *layout, size_t index)
{
    const struct listing *listing = layout->listing;
    for (size_t i = 0; i < listing->loops.count; i++) {
        const struct loop *loop = &listing->loops.items[i];
        if (loop->first != index || !loop->amount.weight)
            continue;
        struct text words = {0};
        text_printf(&words, "loop at %" PRIx64 ": %.1f%%",
                    listing->instructions.items[loop->header].address,
                    100 * (double)loop->amount.weight / (double)listing->amount.weight);
        print_remark(layout, index, ROW_ABOVE, STYLE_HEADING, &words);
    }
}

/* The instruction of the row before, if there is one. */
static const struct instruction *shown_before(const struct layout *layout, size_t index)
{
    return index && layout->shown[index - 1] ? &layout->listing->instructions.items[index - 1]
                                             : NULL;
}

/* "list.h:12  p = p->next;", if it differs from the row before. */
static struct text new_source(const struct layout *layout, size_t index)
{
    const struct listing *listing = layout->listing;
    const struct instruction *before = shown_before(layout, index);
    struct source_line line = line_of_instruction(listing, &listing->instructions.items[index]);
    struct text words = {0};
    if (line.line && !(before && same_source_line(line, line_of_instruction(listing, before))))
        add_source(&words, layout->printer, line);
    return words;
}

/* "walk > next, inlined at main.c:40"; or nothing. */
static struct text inlining_of(const struct listing *listing, const struct instruction *instruction)
{
    struct text words = {0};
    if (!instruction || instruction->lines.count < 2)
        return words;
    const struct source_line *lines = &listing->table->lines.items[instruction->lines.first];
    for (uint32_t i = 1; i < instruction->lines.count; i++) {
        const char *function = stack_table_string(listing->table, lines[i].function);
        text_add(&words, i > 1 ? " > " : "");
        text_add_printable_string(&words, function);
    }
    text_add(&words, ", inlined at ");
    add_place(&words, listing, lines[0]);
    return words;
}

static void print_new_inlining(const struct layout *layout, size_t index)
{
    struct text before = inlining_of(layout->listing, shown_before(layout, index));
    struct text words = inlining_of(layout->listing, &layout->listing->instructions.items[index]);
    if (words.length && strcmp(words.bytes, text_string(&before)) != 0)
        print_remark(layout, index, ROW_ABOVE, STYLE_FAINT, &words);
    text_free(&before);
    text_free(&words);
}

static void print_reasons(const struct layout *layout, size_t index)
{
    const struct instruction *instruction = &layout->listing->instructions.items[index];
    struct text words = {0};
    for (size_t i = 0; i < instruction->reason_count; i++) {
        const struct reason *reason = &instruction->reasons[i];
        text_printf(&words, "^ %s (%s)", reason_kind_name(reason->kind),
                    reason_source_name(reason->source));
        if (reason->culprit != instruction->address)
            text_printf(&words, " of the instruction at %" PRIx64, reason->culprit);
        print_remark(layout, index, ROW_BELOW, STYLE_REASON, &words);
    }
    if (instruction->unexplained) {
        text_add(&words, "^ unexplained");
        print_remark(layout, index, ROW_BELOW, STYLE_REASON, &words);
    }
    if (instruction->amount.weight && instruction->cycles_per_execution > 0) {
        text_printf(&words, "^ %.1f cycles an execution (measured)",
                    instruction->cycles_per_execution);
        print_remark(layout, index, ROW_BELOW, STYLE_FAINT, &words);
    }
}

static void print_instruction(const struct layout *layout, size_t index)
{
    const struct printer *printer = layout->printer;
    const struct instruction *instruction = &layout->listing->instructions.items[index];
    struct text source = new_source(layout, index), text = {0};
    print_loop_starts(layout, index);
    print_new_inlining(layout, index);
    if (source.length && !layout->side_by_side)
        print_remark(layout, index, ROW_ABOVE, STYLE_SOURCE, &source);

    print_amount(printer, instruction->amount);
    fprintf(printer->stream, "  %*" PRIx64, layout->address_columns, instruction->address);
    print_brackets(layout, index, ROW_OWN);
    text_add(&text, layout->side_by_side ? "" : "  ");
    text_add_printable_string(&text, instruction->text);
    size_t used = print_cut(printer, text_string(&text), source.length ? layout->text_columns : 0);
    if (source.length) {
        fprintf(printer->stream, "%*s", (int)(layout->text_columns - used + 2), "");
        print_style(printer, STYLE_SOURCE);
        print_cut(printer, source.bytes,
                  columns_left(printer, margin_columns(layout) + layout->text_columns + 2));
        print_style(printer, STYLE_PLAIN);
    }
    fputc('\n', printer->stream);
    print_reasons(layout, index);
    text_free(&source);
    text_free(&text);
}

/* Returns the index of the next that is shown. */
static size_t print_fold(const struct layout *layout, size_t from)
{
    const struct printer *printer = layout->printer;
    struct amount amount = {0};
    size_t to = from;
    for (; to < layout->listing->instructions.count && !layout->shown[to]; to++)
        amount_add(&amount, layout->listing->instructions.items[to].amount);
    print_amount(printer, amount);
    print_style(printer, STYLE_FAINT);
    fprintf(printer->stream, "%*s... %s cold instructions",
            (int)(margin_columns(layout) - AMOUNT_COLUMNS), "", with_commas(to - from).text);
    print_style(printer, STYLE_PLAIN);
    fputc('\n', printer->stream);
    return to;
}

void print_code(const struct printer *printer)
{
    struct layout layout = lay_out(printer);
    print_amount_heading(printer);
    fprintf(printer->stream, "  %*s %*s ", layout.address_columns, "address", (int)layout.depth,
            "");
    if (layout.side_by_side)
        fprintf(printer->stream, "%-*s  source\n", (int)layout.text_columns, "instruction");
    else
        fputs("  instruction\n", printer->stream);
    for (size_t index = 0; index < layout.listing->instructions.count;) {
        if (layout.shown[index])
            print_instruction(&layout, index++);
        else
            index = print_fold(&layout, index);
    }
    fputc('\n', printer->stream);
    free(layout.shown);
}
