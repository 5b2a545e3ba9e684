/*
 * Byte streams carried over the wire, between a descriptor at each end. Channel 0 is the job's
 * standard input; the others are its connections to the proxy, which the supervisor OPENs.
 *
 * An end sends BYTES only as far as the other has given CREDIT, so a stream that stalls never
 * holds up the wire. END says that no more will come, and STOP that no more can be written.
 */
#pragma once

#include "wire/frame.h"

#include <poll.h>

#define MF_MAX_CHANNELS 256
#define MF_CHANNEL_STDIN 0

typedef enum {
    MF_CHANNEL_SOCKET, /* both ways; owned and non-blocking */
    MF_CHANNEL_PIPE,   /* only written; owned and non-blocking */
    MF_CHANNEL_SOURCE, /* only read; borrowed, and read only when poll says so */
} mf_channel_kind;

typedef struct {
    uint16_t id;
    mf_channel_kind kind;
    int fd;
    bool reading, writing, ended;
    const char *bytes; /* a source with no descriptor; borrowed */
    size_t bytes_left;
    size_t credit; /* how much more may be sent */
    size_t owed;   /* written here, and not yet credited */
    mf_buf unwritten;
} mf_channel;

/* Zero, with `wire` set, is an empty set. */
typedef struct {
    mf_wire *wire;
    mf_channel *items;
    size_t count;
    bool consumed;    /* a source's descriptor has given bytes, which cannot be had again */
    int source_errno; /* why a source could not be read; its channel then gets no END */
} mf_channels;

/* Fails if the set is full or has that id. An owned descriptor is then closed. */
int mf_channels_add(mf_channels *set, uint16_t id, mf_channel_kind kind, int fd);
int mf_channels_add_bytes(mf_channels *set, uint16_t id, const char *bytes, size_t len);
void mf_channels_close(mf_channels *set);

/* Takes a BYTES, END, CREDIT or STOP frame. Fails if it breaks the rules. */
int mf_channels_receive(mf_channels *set, const mf_frame *frame);
/* Fills one pollfd a channel and returns how many. Pass them to mf_channels_serve afterwards,
 * before the set changes. */
size_t mf_channels_watch(mf_channels *set, struct pollfd *fds);
void mf_channels_serve(mf_channels *set, const struct pollfd *fds);
