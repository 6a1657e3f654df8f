#include "fuzz.h"
#include "query/request_files/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct request_id known[] = {{0, 1}, {0, 16}, {0, 1234567890123456789}, {7, 7}};
    struct request_table *table = request_table_new();
    struct notes notes = {0};
    struct error error;
    if (request_table_read(table, as_file(data, size), &notes, &error) == 0 &&
        request_table_settle_ids(table, known, ARRAY_LENGTH(known), &notes, &error) == 0) {
        uint32_t rows = request_table_rows(table);
        for (size_t i = 0; i < ARRAY_LENGTH(known); i++) {
            uint32_t row = request_table_find(table, known[i]);
            MUST_HOLD(row < rows || row == NO_ROW || row == AMBIGUOUS_ROW);
        }
        for (uint32_t column = 0; column < request_table_columns(table); column++)
            for (uint32_t row = 0; row < rows; row++)
                MUST_HOLD(request_table_cell(table, row, column));
    }
    notes_free(&notes);
    request_table_free(table);
    return 0;
}
