#include "agent/shipping/shipper_send.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

#define FIRST_WAIT_NS (250 * NS_PER_MS)
#define LONGEST_WAIT_NS (30 * NS_PER_S)
#define LONGEST_RETRY_AFTER_NS (3600 * NS_PER_S)

uint64_t shipper_backoff_ns(unsigned failures, uint64_t retry_after_ns, double chance)
{
    uint64_t wait_ns = FIRST_WAIT_NS;
    while (failures-- > 1 && wait_ns < LONGEST_WAIT_NS)
        wait_ns *= 2;
    if (wait_ns > LONGEST_WAIT_NS)
        wait_ns = LONGEST_WAIT_NS;
    if (retry_after_ns > LONGEST_RETRY_AFTER_NS)
        retry_after_ns = LONGEST_RETRY_AFTER_NS;
    uint64_t least_ns = retry_after_ns > wait_ns / 2 ? retry_after_ns : wait_ns / 2;
    return least_ns + (uint64_t)(chance * (double)wait_ns / 2);
}

/* In doubt, the data is kept. */
static enum verdict verdict_of(int status)
{
    switch (status) {
    case 400:
    case 413:
    case 414:
    case 415:
    case 422:
        return VERDICT_NEVER;
    case 408:
    case 409:
    case 425:
    case 429:
        return VERDICT_LATER;
    case 500:
        return VERDICT_CHOKED;
    default:
        return status / 100 == 2 ? VERDICT_TAKEN : status > 500 ? VERDICT_LATER : VERDICT_SHUT_OUT;
    }
}

/* Rounded down: a short upload could otherwise land in a bucket that has not begun. */
static void add_seconds(struct text *url, const char *name, uint64_t wall_ns)
{
    text_printf(url, "&%s=%" PRIu64, name, wall_ns / NS_PER_S);
}

struct try_result shipper_send(struct http_client *client, const struct http_call *base,
                               const char *name, const struct spool_item *item, bool as_receipt)
{
    const struct spool_entry *entry = &item->entry;
    struct text url = {0};
    text_printf(&url, "%s/ingest", base->url);
    url_add_parameter(&url, "name", item->name.length ? item->name.bytes : name);
    add_seconds(&url, "from", entry->start_wall_ns);
    add_seconds(&url, "until", entry->end_wall_ns);
    url_add_parameter(&url, "format", as_receipt ? "folded" : "pprof");

    char key[64], sent[64], lost[64], dropped[64];
    snprintf(key, sizeof key, "Idempotency-Key: %016" PRIx64 "%016" PRIx64, entry->key[0],
             entry->key[1]);
    snprintf(sent, sizeof sent, "X-Cst-Sent: %" PRIu64, clock_wall_ns());
    snprintf(lost, sizeof lost, "X-Cst-Lost: %" PRIu64, entry->lost);
    snprintf(dropped, sizeof dropped, "X-Cst-Dropped: %" PRIu64, as_receipt ? entry->samples : 0);
    const char *headers[] = {key, sent, lost, dropped, "Content-Type: application/octet-stream",
                             NULL};

    struct http_call call = *base;
    call.url = url.bytes;
    call.headers = headers;
    call.body = text_string(&item->body);
    call.body_size = as_receipt ? 0 : item->body.length;
    struct http_response response = {0};
    struct try_result result = {0};
    if (http_client_call(client, &call, &response, &result.cause) < 0) {
        bool passes = result.cause.kind != ERROR_USAGE && result.cause.code != EKEYREJECTED;
        result.verdict = passes ? VERDICT_LATER : VERDICT_SHUT_OUT;
    } else {
        result.verdict = verdict_of(response.status);
        result.retry_after_ns = response.retry_after_ns;
        if (result.verdict != VERDICT_TAKEN)
            http_response_explain(&response, &result.cause);
    }
    text_free(&response.body);
    text_free(&url);
    return result;
}
