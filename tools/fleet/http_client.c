#include "fleet/http_client.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/version.h"

void url_add_parameter(struct text *url, const char *name, const char *value)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";
    text_printf(url, "%c%s=", strchr(text_string(url), '?') ? '&' : '?', name);
    for (; *value; value++) {
        if (strchr(plain, *value))
            text_add_char(url, *value);
        else
            text_printf(url, "%%%02X", (unsigned char)*value);
    }
}

char *url_of_server(const char *given, struct error *error)
{
    const char *scheme_end = strstr(given, "://"), *host = scheme_end ? scheme_end + 3 : given;
    bool is_http =
        !scheme_end || !strncasecmp(given, "http://", 7) || !strncasecmp(given, "https://", 8);
    if (!is_http || !*host || strchr("/:", *host) || strpbrk(given, "?# \t\r\n")) {
        error_usage(error, "the server needs a URL such as http://HOST:PORT");
        return NULL;
    }
    size_t length = strlen(given);
    while (given[length - 1] == '/')
        length--;
    return xasprintf("%s%.*s", scheme_end ? "" : "http://", (int)length, given);
}

int http_answer_explain(const struct http_answer *answer, struct error *error)
{
    json_t *json = json_loadb(text_string(&answer->body), answer->body.length, 0, NULL);
    const char *words = json_string_value(json_object_get(json, "error"));
    /* A proxy's page of HTML says no more than its status does. */
    if (!words)
        words = *text_string(&answer->body) == '<' ? "" : text_string(&answer->body);
    struct text printable = {0};
    size_t length = strcspn(words, "\r\n");
    text_add_printable(&printable, words, length < 600 ? length : 600);
    error_set(error, answer->status, "the server answered %d%s%s", answer->status,
              printable.length ? ": " : "", text_string(&printable));
    text_free(&printable);
    json_decref(json);
    return -1;
}

#ifdef HAVE_LIBCURL
#include "fleet/curl_loader.h"

struct http_client {
    CURL *curl;
    const struct http_call *call;
    struct http_answer *answer;
    char cause[CURL_ERROR_SIZE];
};

struct http_client *http_client_new(struct error *error)
{
    if (libcurl_load(error) < 0)
        return NULL;
    CURL *curl = libcurl.easy_init();
    if (!curl) {
        error_set(error, 0, "libcurl could not start");
        return NULL;
    }
    struct http_client *client = xcalloc(1, sizeof *client);
    client->curl = curl;
    return client;
}

void http_client_free(struct http_client *client)
{
    if (client)
        libcurl.easy_cleanup(client->curl);
    free(client);
}

static size_t take_bytes(char *bytes, size_t one UNUSED, size_t size, void *context)
{
    struct http_client *client = context;
    if (client->answer->body.length + size > client->call->answer_max)
        return 0;
    text_add_bytes(&client->answer->body, bytes, size);
    return size;
}

static int on_progress(void *context, curl_off_t a UNUSED, curl_off_t b UNUSED, curl_off_t c UNUSED,
                       curl_off_t d UNUSED)
{
    const struct http_call *call = ((struct http_client *)context)->call;
    return call->cancelled && call->cancelled(call->context);
}

static void prepare(struct http_client *client, struct curl_slist *headers)
{
    const struct http_call *call = client->call;
    CURL *curl = client->curl;
    libcurl.easy_reset(curl);
    libcurl.easy_setopt(curl, CURLOPT_URL, call->url);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    libcurl.easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    libcurl.easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    libcurl.easy_setopt(curl, CURLOPT_USERAGENT, "cst/" CST_VERSION);
    libcurl.easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    libcurl.easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    libcurl.easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(call->timeout_ns / NS_PER_MS + 1));
    libcurl.easy_setopt(curl, CURLOPT_ERRORBUFFER, client->cause);
    libcurl.easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_bytes);
    libcurl.easy_setopt(curl, CURLOPT_WRITEDATA, client);
    libcurl.easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    libcurl.easy_setopt(curl, CURLOPT_XFERINFODATA, client);
    libcurl.easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (call->ca_file)
        libcurl.easy_setopt(curl, CURLOPT_CAINFO, call->ca_file);
    if (call->token) {
        libcurl.easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        libcurl.easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, call->token);
    }
    if (call->body) {
        libcurl.easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body_size);
        libcurl.easy_setopt(curl, CURLOPT_POSTFIELDS, call->body);
    }
}

static int explain(const struct http_client *client, CURLcode result, struct error *error)
{
    const char *url = client->call->url, *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + 3 : url;
    const char *end = host + strcspn(host, "/?#"), *user_end = memrchr(host, '@', end - host);
    host = user_end ? user_end + 1 : host;
    int length = (int)(end - host);
    if (result == CURLE_WRITE_ERROR)
        return error_set(error, EFBIG, "the answer of %.*s is over %zu bytes", length, host,
                         client->call->answer_max);
    if (result == CURLE_URL_MALFORMAT || result == CURLE_UNSUPPORTED_PROTOCOL)
        return error_usage(error, "the server '%.*s' needs a URL such as http://HOST:PORT", length,
                           host);
    bool distrusted =
        result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
    int code = result == CURLE_OPERATION_TIMEDOUT    ? ETIMEDOUT
               : result == CURLE_ABORTED_BY_CALLBACK ? ECANCELED
               : distrusted                          ? EKEYREJECTED
                                                     : EAGAIN;
    return error_set(error, code, "no answer from %.*s: %s", length, host,
                     *client->cause ? client->cause : libcurl.easy_strerror(result));
}

static bool has_line_break(const char *text)
{
    return text && strpbrk(text, "\r\n");
}

int http_client_call(struct http_client *client, const struct http_call *call,
                     struct http_answer *answer, struct error *error)
{
    client->call = call;
    client->answer = answer;
    client->cause[0] = '\0';
    text_truncate(&answer->body, 0);
    /* Without this, libcurl asks for leave before it sends a large body, and waits for it. */
    struct curl_slist *headers = libcurl.slist_append(NULL, "Expect:");
    bool broken = has_line_break(call->token);
    for (const char *const *header = call->headers; header && *header; header++) {
        broken |= has_line_break(*header);
        headers = libcurl.slist_append(headers, *header);
    }
    prepare(client, headers);
    CURLcode result = broken ? CURLE_OK : libcurl.easy_perform(client->curl);
    libcurl.slist_free_all(headers);
    if (broken)
        return error_usage(error, "a token or a header has a line break in it");
    if (result != CURLE_OK)
        return explain(client, result, error);
    long status = 0;
    curl_off_t retry_after_s = 0;
    libcurl.easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    libcurl.easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &retry_after_s);
    answer->status = (int)status;
    answer->retry_after_ns = retry_after_s > 0 ? (uint64_t)retry_after_s * NS_PER_S : 0;
    return 0;
}

#else

struct http_client *http_client_new(struct error *error)
{
    error_set(error, ENOSYS, "this cst was built without libcurl. `make setup all` adds it");
    return NULL;
}

void http_client_free(struct http_client *client UNUSED)
{
}

int http_client_call(struct http_client *client UNUSED, const struct http_call *call UNUSED,
                     struct http_answer *answer UNUSED, struct error *error)
{
    return error_set(error, ENOSYS, "this cst was built without libcurl");
}

#endif
