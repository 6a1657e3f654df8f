#include "report/table.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "cli/report.h"

enum {
    CELL_BYTES_MAX = 200
};

void table_add(struct table *table, enum alignment alignment, const char *format, ...)
{
    char raw[CELL_BYTES_MAX + 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    struct text text = {0};
    text_add_shortened(&text, raw, strlen(raw), CELL_BYTES_MAX);
    vector_push(&table->cells, (struct table_cell){text.bytes, alignment, false});
}

void table_end_row(struct table *table)
{
    table->cells.items[table->cells.count - 1].ends_row = true;
}

void table_print(struct table *table, FILE *stream)
{
    VECTOR(int) widths = {0};
    size_t column = 0;
    vector_each (cell, &table->cells) {
        int *width = vector_at(&widths, column);
        if ((int)report_columns(cell->text) > *width)
            *width = (int)report_columns(cell->text);
        column = cell->ends_row ? 0 : column + 1;
    }
    column = 0;
    vector_each (cell, &table->cells) {
        int padding = *vector_at(&widths, column) - (int)report_columns(cell->text);
        int before = cell->alignment == RIGHT ? padding : 0;
        fprintf(stream, "  %*s%s%*s%s", before, "", cell->text,
                cell->ends_row ? 0 : padding - before, "", cell->ends_row ? "\n" : "");
        column = cell->ends_row ? 0 : column + 1;
        free(cell->text);
    }
    vector_free(&widths);
    vector_free(&table->cells);
}
