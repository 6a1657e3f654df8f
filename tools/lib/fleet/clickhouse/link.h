/* A conversation with one shard, in named statements, whose first error sticks.
 *
 * The statements stand in assets/clickhouse.sql. After a failure every call does nothing and gives
 * no rows, so a caller makes a series of them and looks at the result of ch_link_close. */
#pragma once

#include <pthread.h>

#include "base/memory.h"
#include "fleet/clickhouse/rows.h"
#include "fleet/client/http_client.h"

struct ch_address {
    char *url, *database;
    char *name;      /* HOST:PORT, without a password */
    uint64_t from_s; /* it takes the uploads of this time and later */
    pthread_mutex_t lock;
    VECTOR(struct http_client *) idle;
    struct text settings; /* "&NAME=VALUE" for each that every request overrides */
};

/* Takes http://HOST:PORT, with database=NAME and from=UNIX as parameters. Free it in any case. */
int ch_address_parse(struct ch_address *address, const char *url, struct error *error);
void ch_address_free(struct ch_address *address);

struct ch_link {
    struct ch_address *address;
    struct http_client *client;
    uint64_t deadline_ns;
    struct http_response response;
    struct rows rows;      /* of the last statement */
    VECTOR(char *) pieces; /* of SQL, kept until it is closed */
    int exception;         /* ClickHouse's code for the failure, or 0 */
    bool failed;
    struct error error;
};

enum {
    CH_TABLE_EXISTS = 57,
    CH_UNKNOWN_TABLE = 60,
    CH_UNKNOWN_DATABASE = 81,
    CH_TIMEOUT = 159,
    CH_NO_SPACE = 243,
    CH_LIST_MAX = 10000, /* numbers in one statement */
};

void ch_link_open(struct ch_link *link, struct ch_address *address, uint64_t deadline_ns);
int ch_link_close(struct ch_link *link, struct error *error);
/* False once anything has failed, or a response was shorter than its reader expected. */
bool ch_ok(struct ch_link *link);
PRINTF_LIKE(3) void ch_fail(struct ch_link *link, int code, const char *format, ...);
/* Forgets the failure if it was this exception, and tells whether it was. */
bool ch_forgive(struct ch_link *link, int exception);

/* Finds the shard's settings that could lose counts, and overrides them from now on. It has to ask,
 * since a version refuses the name of a setting that it lacks. */
void ch_override_settings(struct ch_link *link);

/* Pieces of SQL. Never give them users' text. */
PRINTF_LIKE(2) const char *ch_format(struct ch_link *link, const char *format, ...);
const char *ch_number(struct ch_link *link, uint64_t number);
/* The first CH_LIST_MAX of them, with commas between. */
const char *ch_list(struct ch_link *link, const uint64_t *numbers, size_t count);
const char *ch_statement(struct ch_link *link, const char *name, const char *const *values);
#define ch_sql(link, name, ...) \
    ch_statement(link, name, (const char *const[]){__VA_ARGS__ __VA_OPT__(, ) NULL})

/* The rows last until the next statement. */
struct rows *ch_send(struct ch_link *link, const char *sql);
#define ch_run(link, ...) ch_send(link, ch_sql(link, __VA_ARGS__))
/* Statements that end in semicolons. */
void ch_script(struct ch_link *link, const char *script);
void ch_insert(struct ch_link *link, const char *table, const struct text *rows);
/* Runs a statement that reads `rows` as the table `sent`. */
void ch_send_with_rows(struct ch_link *link, const char *sql, const char *columns,
                       const struct text *rows);

uint64_t ch_random(void);
