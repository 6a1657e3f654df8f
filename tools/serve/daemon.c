/* The life of a connection and its requests. libmicrohttpd calls on_request once with the headers,
 * then with each piece of the body, and once more at its end. It takes a reply only at the first
 * call and the last. */
#include "serve/server.h"

#ifdef HAVE_MICROHTTPD

#include <microhttpd.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "serve/clients.h"

enum {
    HEADER_BYTES_MAX = 64 * 1024, /* two escaped selectors fit */
    /* libmicrohttpd has one pool for a request's headers, its index of them, and the reply's
     * headers. If the last do not fit, it closes the connection without a word. */
    POOL_BYTES = HEADER_BYTES_MAX + 8 * 1024,
    /* Beyond the limit, so many more are accepted to be told of it. */
    SPARE_CONNECTIONS = 64,
};

struct http_daemon {
    struct server *server;
    struct MHD_Daemon *mhd;
    struct clients clients;
    _Atomic unsigned under_way;
    _Atomic bool stopping;
};

struct exchange {
    struct http_request request;
    struct http_reply reply; /* a status other than 200 refuses the rest of the body */
    bool body_unread;
};

static struct client *client_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **client,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http_daemon *daemon = context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *client = clients_add(&daemon->clients, socket_of(connection));
    else
        clients_remove(&daemon->clients, *client);
}

/* on_request gets the path without its length, so a %00 in it can be seen only while it is decoded.
 * That happens on the connection's own thread. */
static _Thread_local bool url_has_nul;

static size_t on_unescape(UNUSED void *context, UNUSED struct MHD_Connection *connection,
                          char *part)
{
    size_t length = MHD_http_unescape(part);
    url_has_nul |= strlen(part) != length;
    return length;
}

static size_t header_bytes(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
        ->header_size;
}

static void drop_body(struct server *server, struct text *body)
{
    gate_give(&server->body_bytes, body->length);
    text_free(body);
    *body = (struct text){0};
}

static void take_body(struct server *server, struct exchange *exchange, const char *bytes,
                      size_t size)
{
    struct text *body = &exchange->request.body;
    if (exchange->reply.status != 200)
        return;
    if (body->length + size > server->limits.body_bytes)
        guards_refuse_size(server, &exchange->reply);
    else if (!gate_take(&server->body_bytes, size, 0))
        reply_error(&exchange->reply, 429, "the uploads under way fill the limit on memory");
    else
        text_add_bytes(body, bytes, size);
    if (exchange->reply.status != 200)
        drop_body(server, body);
}

static enum MHD_Result finish(struct http_daemon *daemon, struct exchange *exchange)
{
    struct server *server = daemon->server;
    const struct http_reply *reply = &exchange->reply;
    if (exchange->request.is_post && reply->status != 200) {
        *(reply->status < 500 ? &server->counts.refused : &server->counts.failed) += 1;
        trouble_report("an upload got %u: %.*s", reply->status, (int)reply->body.length - 1,
                       reply->body.bytes);
    }
    drop_body(server, &exchange->request.body);
    /* A fleet has more machines than the server has threads, so only some may stay connected. */
    bool then_close = exchange->body_unread || daemon->stopping ||
                      daemon->clients.count > server->limits.connections / 2;
    client_await(client_of(exchange->request.connection), CLIENT_READING);
    return reply_send(&exchange->request, &exchange->reply, then_close) ? MHD_YES : MHD_NO;
}

static bool admit(struct http_daemon *daemon, struct exchange *exchange)
{
    const struct server *server = daemon->server;
    struct client *client = client_of(exchange->request.connection);
    if (!client_is_admitted(client) &&
        !guards_admit_user(server, socket_of(exchange->request.connection), &exchange->reply))
        return false;
    client_admit(client);
    if (client_is_surplus(client))
        reply_error(&exchange->reply, 429, "the server is at its limit of %s connections",
                    with_commas(server->limits.connections).text);
    else if (daemon->stopping)
        reply_error(&exchange->reply, 503, "the server is stopping");
    else if (header_bytes(exchange->request.connection) > HEADER_BYTES_MAX)
        reply_error(&exchange->reply, 431, "the URL and headers exceed the limit of %s",
                    bytes_text(HEADER_BYTES_MAX).text);
    else
        return guards_admit(server, &exchange->request, &exchange->reply);
    return false;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, UNUSED const char *version,
                                  const char *bytes, size_t *size, void **state)
{
    struct http_daemon *daemon = context;
    struct exchange *exchange = *state;
    if (!exchange) {
        daemon->under_way++;
        client_await(client_of(connection), CLIENT_SENDING_BODY);
        *state = exchange = xcalloc(1, sizeof *exchange);
        exchange->reply.status = 200;
        exchange->request = (struct http_request){
            connection, path, .is_post = strcmp(method, "POST") == 0,
            .is_get = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0,
            .has_nul = url_has_nul};
        url_has_nul = false;
        exchange->body_unread = !admit(daemon, exchange);
        return exchange->body_unread ? finish(daemon, exchange) : MHD_YES;
    }
    if (*size) {
        take_body(daemon->server, exchange, bytes, *size);
        *size = 0;
        return MHD_YES;
    }
    if (!client_await(client_of(connection), CLIENT_SERVED))
        return MHD_NO;
    if (exchange->reply.status == 200)
        routes_respond(daemon->server, &exchange->request, &exchange->reply);
    return finish(daemon, exchange);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         UNUSED enum MHD_RequestTerminationCode cause)
{
    struct http_daemon *daemon = context;
    struct exchange *exchange = *state;
    if (!exchange)
        return;
    drop_body(daemon->server, &exchange->request.body);
    text_free(&exchange->reply.body);
    daemon->under_way--;
    if (exchange->body_unread && exchange->request.is_post)
        client_drain(client_of(connection));
    client_await(client_of(connection), CLIENT_IDLE);
    free(exchange);
    *state = NULL;
}

int http_daemon_available(UNUSED struct error *error)
{
    return 0;
}

struct http_daemon *http_daemon_start(struct server *server, int socket, struct error *error)
{
    struct http_daemon *daemon = xcalloc(1, sizeof *daemon);
    daemon->server = server;
    clients_init(&daemon->clients, server->limits.connections, server->limits.client_ns,
                 !server->tls_chain);
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, socket, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)server->limits.connections + SPARE_CONNECTIONS,
         NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, POOL_BYTES, NULL},
        {server->tls_chain ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0,
         (void *)server->tls_chain},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)server->tls_secret},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD |
                     MHD_USE_POLL | MHD_USE_ITC | (server->tls_chain ? MHD_USE_TLS : 0);
    daemon->mhd = MHD_start_daemon(
        flags, 0, NULL, NULL, on_request, daemon, MHD_OPTION_NOTIFY_CONNECTION, on_connection,
        daemon, MHD_OPTION_NOTIFY_COMPLETED, on_completed, daemon, MHD_OPTION_UNESCAPE_CALLBACK,
        on_unescape, NULL, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (daemon->mhd)
        return daemon;
    free(daemon);
    error_set(error, 0, "%s",
              !server->tls_chain ? "libmicrohttpd did not start"
              : MHD_is_feature_supported(MHD_FEATURE_TLS) == MHD_YES
                  ? "TLS did not start. --tls-cert and --tls-key must be a certificate and its own "
                    "key, in PEM, without a passphrase"
                  : "this libmicrohttpd was built without TLS");
    return NULL;
}

void http_daemon_patrol(struct http_daemon *daemon)
{
    clients_patrol(&daemon->clients);
}

void http_daemon_stop(struct http_daemon *daemon)
{
    daemon->stopping = true;
    uint64_t deadline_ns = clock_now_ns() + 5 * NS_PER_S;
    while (daemon->under_way && clock_now_ns() < deadline_ns)
        usleep(10 * 1000);
    MHD_stop_daemon(daemon->mhd);
    free(daemon);
}

#else

int http_daemon_available(struct error *error)
{
    return error_set(error, 0,
                     "cst was built without libmicrohttpd. Install libmicrohttpd-dev, or run "
                     "`make setup`, and build it again");
}

struct http_daemon *http_daemon_start(UNUSED struct server *server, UNUSED int socket,
                                      struct error *error)
{
    http_daemon_available(error);
    return NULL;
}

void http_daemon_patrol(UNUSED struct http_daemon *daemon)
{
}

void http_daemon_stop(UNUSED struct http_daemon *daemon)
{
}

#endif
