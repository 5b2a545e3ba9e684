/* IP addresses, and which of them are not on the public internet. Nothing here makes a call. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

/* IPv4 is held in its mapped form, so each address has one value however it was spelled. */
typedef struct in6_addr mf_address;

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} mf_sockaddr;

/* Reads IPv6, and all that the C library takes for IPv4, such as 0x7f.1 or 2130706433. */
bool mf_address_parse(mf_address *out, const char *text);
void mf_address_format(char out[INET6_ADDRSTRLEN], const mf_address *address);
/* NULL for a public address; otherwise "loopback", "private", "link-local" and so on. */
const char *mf_address_restricted(const mf_address *address);

mf_address mf_address_of(const struct sockaddr *socket_address);
socklen_t mf_address_to_socket(mf_sockaddr *out, const mf_address *address, int port);
