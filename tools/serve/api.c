#include "serve/api.h"

#include <string.h>

#include "base/clock.h"

const char *api_parameter(const struct api_call *call, const char *name)
{
    const char *value = request_parameter(call->request, name);
    return value && *value ? value : NULL;
}

bool api_flag(const struct api_call *call, const char *name)
{
    const char *value = api_parameter(call, name);
    return value && strcmp(value, "0") != 0 && strcmp(value, "false") != 0;
}

static int read_time(const struct api_call *call, const char *side, const char *end,
                     uint64_t *time_ns)
{
    char name[32];
    snprintf(name, sizeof name, "%s_%s", side ?: "", end);
    const char *used = side && api_parameter(call, name) ? name : end;
    const char *text = api_parameter(call, used);
    struct time_spec spec;
    struct error cause;
    if (!text)
        return 0;
    if (time_spec_parse(text, call->now_wall_ns, &spec, &cause) < 0)
        return error_usage(call->error, "%s: %.900s", used, cause.message);
    if (spec.kind != TIME_SPEC_WALL)
        return error_usage(
            call->error,
            "%s: '%.40s' counts from a recording's start, and a fleet has none. Write "
            "now-15m, 21:47, 2026-03-01T21:47Z, or @ and the seconds since 1970",
            used, text);
    *time_ns = spec.ns;
    return 0;
}

static int read_by(const struct api_call *call, struct api_query *asked)
{
    struct names *by = &asked->query.by;
    char *rest = NULL;
    asked->by_text = xstrdup(api_parameter(call, "by") ?: "");
    by->items = asked->by;
    for (char *key = strtok_r(asked->by_text, ", ", &rest); key;
         key = strtok_r(NULL, ", ", &rest)) {
        if (by->count == API_BY_MAX)
            return error_usage(call->error, "by: at most %d labels", API_BY_MAX);
        asked->by[by->count++] = key;
    }
    return 0;
}

int api_query_read(const struct api_call *call, const char *side, struct api_query *asked)
{
    struct fleet_query *query = &asked->query;
    *query = (struct fleet_query){&asked->selector, .to_ns = call->now_wall_ns,
                                  .deadline_ns = request_deadline_ns(call->request),
                                  .now_wall_ns = call->now_wall_ns};
    const char *text = (side ? api_parameter(call, side) : NULL) ?: api_parameter(call, "query");
    if ((text && selector_parse(&asked->selector, text, call->error) < 0) ||
        read_time(call, side, "to", &query->to_ns) < 0)
        return -1;
    query->from_ns = fleet_default_from_ns(query->to_ns);
    if (read_time(call, side, "from", &query->from_ns) < 0 ||
        fleet_check_range(query, call->error) < 0)
        return -1;
    return side ? 0 : read_by(call, asked);
}

void api_query_free(struct api_query *asked)
{
    selector_free(&asked->selector);
    free(asked->by_text);
}

void api_reply(struct http_reply *reply, json_t *document, const char *key,
               void (*write)(const void *data, FILE *stream), const void *data)
{
    reply_json(reply, document);
    if (!write)
        return;
    /* The member is too large to be worth building in Jansson, so the document is reopened. */
    text_truncate(&reply->body, (size_t)(strrchr(reply->body.bytes, '}') - reply->body.bytes));
    FILE *stream = reply_stream(reply);
    fprintf(stream, ",\"%s\":", key);
    write(data, stream);
    fputs("}\n", stream);
    fclose(stream);
}

bool api_route(const struct service *service, const struct http_request *request,
               struct http_reply *reply)
{
    static const struct {
        const char *path;
        int (*result)(const struct api_call *call);
    } routes[] = {{"/api/query", api_respond_query},
                  {"/api/profile", api_respond_profile},
                  {"/api/diff", api_respond_diff},
                  {"/api/labels", api_respond_labels}};
    for (size_t i = 0; i < ARRAY_LENGTH(routes); i++) {
        if (strcmp(request_path(request), routes[i].path) != 0)
            continue;
        struct error error = {0};
        struct api_call call = {service, request, reply, clock_wall_ns(), &error};
        const char *repeated = request_repeated_parameter(request);
        if (repeated)
            reply_error(reply, 400,
                        "the parameter '%.40s' is given twice. Join conditions, or the labels of "
                        "`by`, with commas",
                        repeated);
        else if (routes[i].result(&call) < 0)
            reply_failure(reply, &error);
        return true;
    }
    return false;
}
