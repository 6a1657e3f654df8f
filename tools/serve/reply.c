/* Replies in JSON, and the status that each kind of failure gets. */
#include <errno.h>
#include <stdarg.h>

#include "serve/http.h"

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

void reply_failure(struct http_reply *reply, const struct error *error)
{
    int code = error->code;
    unsigned status = error->kind == ERROR_USAGE || code == EINVAL ? 400
                      : code == EFBIG                              ? 413
                      : code == ETIMEDOUT || code == EDQUOT        ? 422
                      : code == EAGAIN || code == ENOSPC           ? 503
                                                                   : 500;
    reply_error(reply, status, "%s", error->message);
}
