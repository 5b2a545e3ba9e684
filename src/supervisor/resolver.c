/* With an empty resolv.conf, every C library asks 127.0.0.1:53. Nothing is ever passed on. */
#include "supervisor/supervisor.h"

#include "base/text.h"

#include <arpa/nameser.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

int resolver_open(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(NS_DEFAULTPORT),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    mf_auto_close int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ? -1 : mf_steal_fd(&fd);
}

static size_t add_answer(unsigned char *packet, size_t at, int type, const void *data, size_t len)
{
    /* The name is a pointer to the question's, and the time to live is 0. */
    const unsigned char record[] = {0xc0, NS_HFIXEDSZ, 0, (unsigned char)type, 0, ns_c_in, 0, 0,
                                    0,    0,           0, (unsigned char)len};
    memcpy(packet + at, record, sizeof record);
    memcpy(packet + at + sizeof record, data, len);
    ((HEADER *)packet)->ancount = htons(1);
    return at + sizeof record + len;
}

/* Turns a query into its reply, and returns the reply's length, or 0 for none. */
static size_t answer(unsigned char *packet, size_t len, char wanted[256])
{
    char name[NS_MAXDNAME];
    HEADER *head = (HEADER *)packet;
    int used =
        len > NS_HFIXEDSZ && !head->qr
            ? ns_name_uncompress(packet, packet + len, packet + NS_HFIXEDSZ, name, sizeof name)
            : -1;
    size_t end = NS_HFIXEDSZ + (size_t)used + NS_QFIXEDSZ;
    if (used < 0 || end > len)
        return 0;
    int type = packet[end - 4] << 8 | packet[end - 3];
    *head =
        (HEADER){.id = head->id, .qr = 1, .aa = 1, .rd = head->rd, .ra = 1, .qdcount = htons(1)};

    if (type == ns_t_ptr && strcasecmp(name, "1.0.0.127.in-addr.arpa") == 0)
        return add_answer(packet, end, type, "\x09localhost", sizeof "\x09localhost");
    if (strcasecmp(name, "localhost") == 0 || strcasecmp(name, MF_HOSTNAME) == 0 ||
        mf_ends_with(name, ".localhost")) {
        /* IPv4 alone, so that a server and its client always pick the same address. */
        return type == ns_t_a ? add_answer(packet, end, type, "\x7f\0\0\1", NS_INADDRSZ) : end;
    }
    if (type != ns_t_ptr && !*wanted)
        snprintf(wanted, 256, "%.255s", name);
    head->rcode = ns_r_nxdomain;
    return end;
}

void resolver_serve(int fd, char wanted[256])
{
    /* Bounded, so that a flood of queries cannot keep the supervisor from its deadline. */
    for (int i = 0; i < 1024; i++) {
        _Alignas(HEADER) unsigned char packet[2 * NS_PACKETSZ];
        struct sockaddr_in from;
        socklen_t size = sizeof from;
        ssize_t got = recvfrom(fd, packet, NS_PACKETSZ, 0, (struct sockaddr *)&from, &size);
        if (got < 0)
            return;
        size_t len = answer(packet, (size_t)got, wanted);
        if (len)
            sendto(fd, packet, len, 0, (struct sockaddr *)&from, size);
    }
}
