/* Replies in JSON, and the status that each kind of failure gets. */
#include <errno.h>
#include <stdarg.h>

#include "serve/http.h"

static ssize_t add_to_body(void *body, const char *bytes, size_t size)
{
    text_add_bytes(body, bytes, size);
    return (ssize_t)size;
}

FILE *reply_stream(struct http_reply *reply)
{
    FILE *stream = fopencookie(&reply->body, "w", (cookie_io_functions_t){.write = add_to_body});
    if (!stream)
        out_of_memory();
    return stream;
}

static int add_json(const char *bytes, size_t size, void *body)
{
    text_add_bytes(body, bytes, size);
    return 0;
}

void reply_json(struct http_reply *reply, json_t *document)
{
    text_truncate(&reply->body, 0);
    json_dump_callback(document, add_json, &reply->body, JSON_COMPACT | JSON_REAL_PRECISION(15));
    text_add_char(&reply->body, '\n');
    reply->content_type = "application/json";
    json_decref(document);
}

void reply_error(struct http_reply *reply, unsigned status, const char *format, ...)
{
    char message[1200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    reply->status = status;
    reply->file_name = NULL;
    reply_json(reply, json_pack("{so}", "error", json_text(message)));
}

static unsigned status_for(const struct error *error)
{
    switch (error->kind == ERROR_USAGE ? EINVAL : error->code) {
    case EINVAL:
        return 400;
    case EFBIG:
        return 413;
    case E2BIG:     /* the response would be too large */
    case ENODATA:   /* a side of a comparison is empty */
    case ETIMEDOUT: /* the limit on a query's time */
    case EDQUOT:
        return 422;
    case EAGAIN:
    case ENOSPC:
        return 503;
    default:
        return 500;
    }
}

void reply_failure(struct http_reply *reply, const struct error *error)
{
    reply_error(reply, status_for(error), "%s", error->message);
}
