/* One HTTP request at a time, through libcurl. A client keeps its connections open, and is for one
 * thread. It follows no redirect, so a token goes only where the user sent it, and it reaches
 * loopback without a proxy. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/text.h"

struct http_call {
    const char *url;
    const char *const *headers; /* "Name: value" each, then NULL; or NULL */
    const void *body;           /* makes it a POST */
    size_t body_size;
    const char *token;   /* sent as a bearer token, or NULL */
    const char *ca_file; /* certificates to trust in place of the system's, or NULL */
    uint64_t timeout_ns;
    size_t response_max; /* bytes; a longer answer fails with EFBIG */
    /* If set, is asked now and then; true gives the call up, with ECANCELED. */
    bool (*cancelled)(void *context);
    /* If set, a server on this machine gets nothing over plain HTTP unless this accepts its user.
     * The call otherwise fails, with EKEYREJECTED. Over HTTPS the certificate vouches for it. */
    int (*check_user)(uid_t user, void *context, struct error *error);
    void *context;
};

struct http_response {
    int status;
    uint64_t retry_after_ns; /* or 0 */
    struct text body;        /* is emptied first; the caller frees it */
};

struct http_client;

/* Fails, naming the package to install, if there is no libcurl. Make the first before any thread.
 */
struct http_client *http_client_new(struct error *error);
void http_client_free(struct http_client *client);

/* Any status is a success. No response at all fails with EAGAIN, or ETIMEDOUT if time ran out, or
 * EKEYREJECTED if the certificate is not trusted. The
 * message has the server's name, and no password. */
int http_client_call(struct http_client *client, const struct http_call *call,
                     struct http_response *response, struct error *error);

/* Turns a response that is no success into an error, with the server's own words. The code is the
 * status. Returns -1. */
int http_response_explain(const struct http_response *response, struct error *error);

/* What a user gave as a server, ready for a path to be added. The caller frees it. */
char *url_of_server(const char *given, struct error *error);
/* Adds `name=value` to a URL, after ? or &, with the value escaped. */
void url_add_parameter(struct text *url, const char *name, const char *value);
