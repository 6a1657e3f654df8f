/* What the routes under /api share. docs/reference/fleet-queries.md describes each. */
#pragma once

#include "fleet/query/query.h"
#include "serve/http.h"

enum {
    API_BY_MAX = 8,
    API_BOXES_MAX = 10000, /* of a flame graph */
};

struct api_call {
    const struct service *service;
    const struct http_request *request;
    struct http_reply *reply;
    uint64_t now_wall_ns;
    struct error *error;
};

/* A query, and the memory that it points into. All zeroes is fit to be freed. */
struct api_query {
    struct fleet_query query;
    struct selector selector;
    char *by_text;
    const char *by[API_BY_MAX];
};

/* Reads `query`, `from`, `to` and `by`. With a `side` such as "before", `before`, `before_from` and
 * `before_to` come first, and there is no `by`. */
int api_query_read(const struct api_call *call, const char *side, struct api_query *asked);
void api_query_free(struct api_query *asked);
/* NULL if it is absent or empty. */
const char *api_parameter(const struct api_call *call, const char *name);
bool api_flag(const struct api_call *call, const char *name);

/* Replies with `document`, and releases it. Unless `write` is NULL, the document gets one more
 * member, whose value that writes. */
void api_reply(struct http_reply *reply, json_t *document, const char *key,
               void (*write)(const void *data, FILE *stream), const void *data);

int api_respond_query(const struct api_call *call);
int api_respond_profile(const struct api_call *call);
int api_respond_diff(const struct api_call *call);
int api_respond_labels(const struct api_call *call);
