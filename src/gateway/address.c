#include "gateway/address.h"

#include "base/limits.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

mf_address mf_address_text(const struct sockaddr *address)
{
    bool six = address->sa_family == AF_INET6;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getnameinfo(address, six ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in), host,
                sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    mf_address out;
    snprintf(out.text, sizeof out.text, six ? "[%s]:%s" : "%s:%s", host, port);
    return out;
}

/* Copies out the host of HOST, HOST:PORT or [HOST]:PORT. Returns the port, "", or NULL. */
static const char *split_host(char host[NI_MAXHOST], const char *text)
{
    bool bracketed = *text == '[';
    size_t len = strcspn(text + bracketed, bracketed ? "]" : ":");
    const char *rest = text + bracketed + len;
    if (len >= NI_MAXHOST || (bracketed && *rest++ != ']') || (*rest && *rest++ != ':'))
        return NULL;
    snprintf(host, NI_MAXHOST, "%.*s", (int)len, text + bracketed);
    return rest[strspn(rest, "0123456789")] ? NULL : rest;
}

static int bind_to(const struct addrinfo *found)
{
    mf_auto_close int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return mf_steal_fd(&fd);
}

static void free_addresses(struct addrinfo **list)
{
    if (*list)
        freeaddrinfo(*list);
}

int mf_listen(mf_listener *out, const char *where, mf_error *err)
{
    char host[NI_MAXHOST] = "";
    const char *port = strchr(where, ':') ? split_host(host, where) : where;
    int64_t number = 0;
    if (!port || mf_parse_count(&number, port, 0, UINT16_MAX, NULL) < 0)
        return mf_invalid(err, "\"%.100s\" is not an address such as 127.0.0.1:8080 or [::1]:8080",
                          where);
    MF_CLEANUP(free_addresses) struct addrinfo *found = NULL;
    bool local = !*host || strcmp(host, "localhost") == 0;
    int problem = getaddrinfo(local ? "127.0.0.1" : host, port,
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (problem)
        return mf_invalid(err, "cannot listen on %s: %s", where, gai_strerror(problem));
    mf_auto_close int fd = bind_to(found);
    if (fd < 0 || getsockname(fd, found->ai_addr, &found->ai_addrlen) < 0)
        return mf_fail_errno(err, "cannot listen on %s (--listen chooses the address)", where);
    out->address = mf_address_text(found->ai_addr);
    out->loopback =
        mf_starts_with(out->address.text, "127.") || mf_starts_with(out->address.text, "[::1]");
    out->fd = mf_steal_fd(&fd);
    return 0;
}

bool mf_host_allowed(const char *host, const mf_strv *names)
{
    char name[NI_MAXHOST];
    char allowed[NI_MAXHOST];
    struct in6_addr address;
    if (!host || !split_host(name, host))
        return false;
    for (size_t i = 0; i < names->count; i++)
        if (split_host(allowed, names->items[i]) && strcasecmp(allowed, name) == 0)
            return true;
    return strcasecmp(name, "localhost") == 0 ||
           inet_pton(*host == '[' ? AF_INET6 : AF_INET, name, &address) == 1;
}

bool mf_origin_allowed(const char *origin, const char *host, bool tls)
{
    const char *scheme = tls ? "https://" : "http://";
    return mf_starts_with(origin, scheme) && strcasecmp(origin + strlen(scheme), host) == 0;
}
