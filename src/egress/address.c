#include "egress/address.h"

#include "base/cleanup.h"

#include <arpa/inet.h>
#include <string.h>

typedef struct {
    uint8_t prefix[16];
    unsigned bits;
    const char *kind; /* NULL is public */
} range;

/* IANA's special-purpose ranges. The first match decides, and the last row matches everything. */
static const range v4_ranges[] = {
    {{169, 254, 169, 254}, 32, "metadata"},
    {{168, 63, 129, 16}, 32, "metadata"}, /* Azure's, in public space */
    {{127}, 8, "loopback"},
    {{10}, 8, "private"},
    {{100, 64}, 10, "private"},
    {{172, 16}, 12, "private"},
    {{192, 168}, 16, "private"},
    {{169, 254}, 16, "link-local"},
    {{224}, 4, "multicast"},
    {{0}, 8, "reserved"},
    {{192, 0, 0}, 24, "reserved"},
    {{192, 0, 2}, 24, "reserved"},
    {{192, 88, 99}, 24, "reserved"},
    {{198, 18}, 15, "reserved"},
    {{198, 51, 100}, 24, "reserved"},
    {{203, 0, 113}, 24, "reserved"},
    {{240}, 4, "reserved"},
    {{0}, 0, NULL},
};

static const range v6_ranges[] = {
    {{[15] = 1}, 128, "loopback"},
    {{0xfc}, 7, "private"},
    {{0xfe, 0xc0}, 10, "private"},
    {{0xfe, 0x80}, 10, "link-local"},
    {{0xff}, 8, "multicast"},
    {{0x20, 0x01}, 23, "reserved"}, /* Teredo among others */
    {{0x20, 0x01, 0x0d, 0xb8}, 32, "reserved"},
    {{0x3f, 0xff}, 20, "reserved"},
    {{0x20}, 3, NULL},
    {{0}, 0, "reserved"},
};

/* Mapped, NAT64 and 6to4 addresses lead to the IPv4 address that follows the prefix. */
static const range carriers[] = {
    {{[10] = 0xff, 0xff}, 96, NULL},
    {{0, 0x64, 0xff, 0x9b}, 96, NULL},
    {{0x20, 0x02}, 16, NULL},
};

static bool contains(const range *r, const uint8_t *bytes)
{
    unsigned whole = r->bits / 8, rest = r->bits % 8;
    return memcmp(r->prefix, bytes, whole) == 0 &&
           (!rest || (r->prefix[whole] ^ bytes[whole]) >> (8 - rest) == 0);
}

static const char *kind_of(const range *ranges, const uint8_t *bytes)
{
    while (!contains(ranges, bytes))
        ranges++;
    return ranges->kind;
}

const char *mf_address_restricted(const mf_address *address)
{
    for (size_t i = 0; i < MF_COUNT(carriers); i++)
        if (contains(&carriers[i], address->s6_addr))
            return kind_of(v4_ranges, address->s6_addr + carriers[i].bits / 8);
    return kind_of(v6_ranges, address->s6_addr);
}

static mf_address mapped(struct in_addr v4)
{
    return (mf_address){.s6_addr32 = {0, 0, htonl(0xffff), v4.s_addr}};
}

bool mf_address_parse(mf_address *out, const char *text)
{
    struct in_addr v4;
    /* inet_aton would stop at white space and ignore the rest. */
    if (strpbrk(text, " \t\n\v\f\r") || !inet_aton(text, &v4))
        return inet_pton(AF_INET6, text, out) == 1;
    *out = mapped(v4);
    return true;
}

void mf_address_format(char out[INET6_ADDRSTRLEN], const mf_address *address)
{
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, &address->s6_addr32[3], out, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, address, out, INET6_ADDRSTRLEN);
}

mf_address mf_address_of(const struct sockaddr *socket_address)
{
    if (socket_address->sa_family == AF_INET)
        return mapped(((const struct sockaddr_in *)socket_address)->sin_addr);
    return ((const struct sockaddr_in6 *)socket_address)->sin6_addr;
}

socklen_t mf_address_to_socket(mf_sockaddr *out, const mf_address *address, int port)
{
    in_port_t wire_port = htons((uint16_t)port);
    if (IN6_IS_ADDR_V4MAPPED(address)) {
        out->v4 = (struct sockaddr_in){
            .sin_family = AF_INET, .sin_port = wire_port, .sin_addr = {address->s6_addr32[3]}};
        return sizeof out->v4;
    }
    out->v6 = (struct sockaddr_in6){
        .sin6_family = AF_INET6, .sin6_port = wire_port, .sin6_addr = *address};
    return sizeof out->v6;
}
