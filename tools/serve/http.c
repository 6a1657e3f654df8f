/* Requests and replies, in libmicrohttpd's terms. */
#include <string.h>

#include "base/io/gzip.h"
#include "serve/server.h"

const char *request_path(const struct http_request *request)
{
    return request->path;
}

uint64_t request_deadline_ns(const struct http_request *request)
{
    return request->deadline_ns;
}

#ifdef HAVE_MICROHTTPD

#include <microhttpd.h>

#define POLICY                                                                        \
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "       \
    "connect-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; " \
    "frame-ancestors 'none'"

const char *request_parameter(const struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

struct parameter_names {
    struct intern seen;
    const char *repeated;
};

static enum MHD_Result see_parameter(void *context, UNUSED enum MHD_ValueKind kind,
                                     const char *name, UNUSED const char *value)
{
    struct parameter_names *names = context;
    uint32_t known = intern_count(&names->seen);
    if (*name && intern_add_string(&names->seen, name) < known)
        names->repeated = name;
    return MHD_YES;
}

const char *request_repeated_parameter(const struct http_request *request)
{
    struct parameter_names names = {0};
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, see_parameter, &names);
    intern_free(&names.seen);
    return names.repeated;
}

const char *request_header(const struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

enum {
    WORTH_COMPRESSING = 4096
};

static bool accepts_gzip(const struct http_request *request)
{
    const char *offer = strstr(request_header(request, "Accept-Encoding") ?: "", "gzip");
    if (!offer)
        return false;
    const char *weight = memchr(offer, '=', strcspn(offer, ","));
    return !weight || strtod(weight + 1, NULL) > 0;
}

static bool compress_reply(const struct http_request *request, struct http_reply *reply)
{
    struct text plain = reply->body;
    if (plain.length < WORTH_COMPRESSING || plain.length > INT32_MAX ||
        gzip_has_magic(plain.bytes, plain.length) || !accepts_gzip(request))
        return false;
    reply->body = (struct text){0};
    FILE *stream = reply_stream(reply);
    if (gzip_write(plain.bytes, (uint32_t)plain.length, stream, &(struct error){0}) < 0)
        out_of_memory(); /* zlib has no other cause to fail */
    fclose(stream);
    text_free(&plain);
    return true;
}

bool reply_send(const struct http_request *request, struct http_reply *reply, bool then_close)
{
    bool compressed = compress_reply(request, reply);
    struct MHD_Response *response = MHD_create_response_from_buffer(
        reply->body.length, reply->body.bytes, MHD_RESPMEM_MUST_FREE);
    if (!response)
        out_of_memory();
    reply->body = (struct text){0};

    unsigned status = reply->status;
    char *download =
        reply->file_name ? xasprintf("attachment; filename=\"%s\"", reply->file_name) : NULL;
    const char *const headers[][2] = {
        {"Content-Type", reply->content_type},
        {"Content-Encoding", compressed ? "gzip" : NULL},
        {"Content-Disposition", download},
        {"Content-Security-Policy", reply->policy ?: POLICY},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "no-referrer"},
        {"Cache-Control", "no-store"},
        {"Retry-After", status == 429 || status == 503 ? "1" : NULL},
        /* This makes a browser ask for the token, and send it from then on. */
        {"WWW-Authenticate",
         status == 401 ? "Basic realm=\"cst: the password is the token\"" : NULL},
        {"Allow", status != 405                      ? NULL
                  : strcmp(request->path, "/ingest") ? "GET, HEAD"
                                                     : "POST"},
        {"Connection", then_close ? "close" : NULL},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(headers); i++)
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    free(download);
    bool queued = MHD_queue_response(request->connection, status, response) == MHD_YES;
    MHD_destroy_response(response);
    return queued;
}

#else /* no request ever comes */

const char *request_parameter(UNUSED const struct http_request *request, UNUSED const char *name)
{
    return NULL;
}

const char *request_repeated_parameter(UNUSED const struct http_request *request)
{
    return NULL;
}

const char *request_header(UNUSED const struct http_request *request, UNUSED const char *name)
{
    return NULL;
}

#endif
