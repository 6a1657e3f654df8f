#include "fleet/clickhouse/state.h"

#include <inttypes.h>

void ch_state_free(struct ch_state *state)
{
    vector_free(&state->pieces.list);
}

void ch_state_read(struct ch_link *link, uint64_t generation, struct ch_state *state)
{
    state->generation = state->attempt = state->epoch = state->sealed_ns = 0;
    state->pieces.list.count = 0;
    if (!generation)
        return;
    struct rows *rows = ch_run(link, "state", ch_number(link, generation));
    state->generation = rows_number(rows);
    state->attempt = rows_number(rows);
    state->epoch = rows_number(rows);
    state->sealed_ns = rows_number(rows);
    struct number_array ids = rows_array(rows), firsts_s = rows_array(rows);
    struct number_array lasts_s = rows_array(rows), sizes = rows_array(rows);
    for (size_t i = 0; i < ids.count; i++)
        vector_push(&state->pieces.list,
                    (struct ch_piece){number_array_at(ids, i), number_array_at(firsts_s, i),
                                      number_array_at(lasts_s, i), number_array_at(sizes, i)});
}

void ch_state_read_current(struct ch_link *link, struct ch_state *state)
{
    ch_state_read(link, rows_number(ch_run(link, "generation")), state);
}

void ch_state_begin(struct ch_state *state)
{
    uint64_t random = ch_random() >> (64 - CH_ATTEMPT_BITS);
    state->attempt = ++state->generation << CH_ATTEMPT_BITS | (random - random % TIER_COUNT);
}

static void write_draft(struct ch_link *link, const struct ch_state *state)
{
    struct text row = {0};
    rows_add_number(&row, state->generation);
    rows_add_number(&row, state->attempt);
    rows_add_number(&row, state->epoch);
    rows_add_number(&row, state->sealed_ns);
    for (size_t column = 0; column < 4; column++) {
        rows_add_length(&row, state->pieces.list.count);
        vector_each (piece, &state->pieces.list) {
            uint64_t values[] = {piece->id, piece->first_s, piece->last_s, piece->size};
            rows_add_number(&row, values[column]);
        }
    }
    ch_insert(link, "drafts", &row);
    text_free(&row);
}

bool ch_state_commit(struct ch_link *link, struct ch_state *state)
{
    struct rows *rows = ch_run(link, "measure", ch_number(link, state->attempt));
    while (rows_remain(rows)) {
        struct ch_piece piece = {.id = rows_number(rows)};
        piece.first_s = rows_number(rows);
        piece.last_s = rows_number(rows);
        piece.size = rows_number(rows);
        vector_push(&state->pieces.list, piece);
    }
    write_draft(link, state);
    ch_run(link, "commit", ch_number(link, state->generation), ch_number(link, state->attempt));
    return !ch_forgive(link, CH_TABLE_EXISTS) && ch_ok(link);
}

const char *ch_rows_in(struct ch_link *link, const struct ch_pieces *pieces)
{
    struct text ids = {0}, firsts = {0};
    vector_each (piece, &pieces->list) {
        const char *comma = ids.length ? "," : "";
        text_printf(&ids, "%s%" PRIu64, comma, piece->id);
        text_printf(&firsts, "%s%" PRIu64, comma, piece->first_s);
    }
    const char *sql = ch_format(link, "piece IN (%s) AND start_s >= [%s][indexOf([%s], piece)]",
                                text_string(&ids), text_string(&firsts), text_string(&ids));
    text_free(&ids);
    text_free(&firsts);
    return sql;
}
