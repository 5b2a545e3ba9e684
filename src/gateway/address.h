/* Where the HTTP server listens, and under which names it answers. */
#pragma once

#include "base/buffer.h"

#include <netdb.h>
#include <sys/socket.h>

typedef struct {
    char text[NI_MAXHOST + NI_MAXSERV + 3];
} mf_address;

/* HOST:PORT, with an IPv6 host in brackets. */
mf_address mf_address_text(const struct sockaddr *address);

typedef struct {
    int fd;
    mf_address address; /* with the port that it really got */
    bool loopback;
} mf_listener;

/* Listens on HOST:PORT, or on loopback if there is only a port. */
int mf_listen(mf_listener *out, const char *where, mf_error *err);

/*
 * A web page can point a name of its own at this machine, but not an address or "localhost", so a
 * Host header must be one of those or among `names`.
 */
bool mf_host_allowed(const char *host, const mf_strv *names);
/* Whether an Origin header names the server itself. */
bool mf_origin_allowed(const char *origin, const char *host, bool tls);
