#include "serve/clients.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"

/* Those who are only to be refused get less time. */
#define BRIEF_NS (2 * NS_PER_S)

struct client {
    struct clients *clients;
    int socket;
    enum client_step step;
    uint64_t deadline_ns;
    bool surplus, admitted, ended;
};

void clients_init(struct clients *clients, uint64_t count_max, uint64_t step_ns, bool plain)
{
    *clients = (struct clients){.count_max = count_max, .step_ns = step_ns, .plain = plain};
    pthread_mutex_init(&clients->lock, NULL);
}

struct client *clients_add(struct clients *clients, int socket)
{
    struct client *client = xmalloc(sizeof *client);
    bool surplus = clients->count++ >= clients->count_max;
    *client = (struct client){clients, socket, CLIENT_IDLE,
                              clock_now_ns() + (surplus ? BRIEF_NS : clients->step_ns),
                              .surplus = surplus};
    pthread_mutex_lock(&clients->lock);
    idmap_put(&clients->all, (uintptr_t)client, client);
    pthread_mutex_unlock(&clients->lock);
    return client;
}

void clients_remove(struct clients *clients, struct client *client)
{
    pthread_mutex_lock(&clients->lock);
    idmap_remove(&clients->all, (uintptr_t)client);
    if (--clients->count == 0)
        idmap_free(&clients->all, NULL);
    pthread_mutex_unlock(&clients->lock);
    free(client);
}

static void say_too_slow(const struct client *client)
{
    char *body = xasprintf("{\"error\":\"the body did not arrive within the limit of %s\"}\n",
                           duration_text(client->clients->step_ns).text);
    struct text reply = {0};
    text_printf(&reply,
                "HTTP/1.1 408 Request Timeout\r\nContent-Type: application/json\r\n"
                "Connection: close\r\nContent-Length: %zu\r\n\r\n%s",
                strlen(body), body);
    send(client->socket, reply.bytes, reply.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    text_free(&reply);
    free(body);
}

void clients_patrol(struct clients *clients)
{
    uint64_t now_ns = clock_now_ns();
    pthread_mutex_lock(&clients->lock);
    idmap_each (slot, &clients->all) {
        struct client *client = slot->value;
        if (client->ended || client->step == CLIENT_SERVED || now_ns < client->deadline_ns)
            continue;
        if (client->step == CLIENT_SENDING_BODY && clients->plain)
            say_too_slow(client);
        shutdown(client->socket, SHUT_RDWR);
        client->ended = true;
    }
    pthread_mutex_unlock(&clients->lock);
}

bool client_await(struct client *client, enum client_step step)
{
    struct clients *clients = client->clients;
    pthread_mutex_lock(&clients->lock);
    client->step = step;
    client->deadline_ns = clock_now_ns() + clients->step_ns;
    bool alive = !client->ended;
    pthread_mutex_unlock(&clients->lock);
    return alive;
}

void client_admit(struct client *client)
{
    client->admitted = true;
}

bool client_is_admitted(const struct client *client)
{
    return client->admitted;
}

bool client_is_surplus(const struct client *client)
{
    return client->surplus;
}

void client_drain(struct client *client)
{
    char discarded[16 * 1024];
    struct pollfd waiter = {.fd = client->socket, .events = POLLIN};
    uint64_t deadline_ns = clock_now_ns() + BRIEF_NS;
    while (clock_now_ns() < deadline_ns && poll(&waiter, 1, (int)(BRIEF_NS / NS_PER_MS)) > 0 &&
           recv(client->socket, discarded, sizeof discarded, MSG_DONTWAIT) > 0)
        continue;
}
