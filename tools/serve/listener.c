#include "serve/listener.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int split(struct listener *listener, const char *text, struct error *error)
{
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX ||
        strchr(text, '/'))
        return error_usage(error, "--listen takes HOST:PORT, such as 127.0.0.1:4040, not '%s'",
                           text);
    snprintf(listener->port, sizeof listener->port, "%s", port);
    int length = colon ? (int)(colon - text) : 0;
    bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    if (length)
        snprintf(listener->host, sizeof listener->host, "%.*s", length - 2 * bracketed,
                 text + bracketed);
    else
        snprintf(listener->host, sizeof listener->host, "%s", colon ? "0.0.0.0" : "127.0.0.1");
    return 0;
}

int listener_resolve(struct listener *listener, const char *text, struct error *error)
{
    if (split(listener, text, error) < 0)
        return -1;
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int failure = getaddrinfo(listener->host, listener->port, &hints, &found);
    if (failure)
        return error_usage(error, "cannot listen on '%s': %s", listener->host,
                           gai_strerror(failure));
    /* Of a name's addresses, IPv4 is the one that every client tries. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    memcpy(&listener->address, chosen->ai_addr, listener->address_size = chosen->ai_addrlen);
    listener->is_loopback = address_is_loopback(&listener->address);
    freeaddrinfo(found);
    return 0;
}

int listener_open(struct listener *listener, struct error *error)
{
    struct sockaddr *address = &listener->address.any;
    int fd = listener->socket =
        socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* Without SO_REUSEADDR, a restart would wait a minute for the old connections to be forgotten.
     */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, address, listener->address_size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, address, &listener->address_size) < 0)
        return error_set(error, errno, "cannot listen on port %s of %s: %s. --listen picks another",
                         listener->port, listener->host, strerror(errno));
    getnameinfo(address, listener->address_size, NULL, 0, listener->port, sizeof listener->port,
                NI_NUMERICSERV);
    return 0;
}
