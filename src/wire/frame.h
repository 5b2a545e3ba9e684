/*
 * The frames that the host and the supervisor exchange over the attach stream.
 *
 * A frame is an 8-byte header, a payload and a closing byte. Zeros between frames are skipped, and
 * a frame that closes wrongly is refused, so a run of zeros ends whatever a dead client left
 * half-written. Both ends come from one build, so structures travel as they are in memory.
 *
 *     host                                 supervisor
 *     HELLO nonce              ->
 *                              <-          nonce, SECRET..., READY
 *     SECRET..., CALL, TAR...  ->
 *     channels, CANCEL, MUTE   <->         channels, OUTPUT, SAMPLE
 *                              <-          EXIT, (FILE, FILE_DATA...)..., DONE
 *     BYE                      ->
 */
#pragma once

#include "base/json.h"

#define MF_FRAME_DATA ((size_t)65536)
#define MF_FRAME_MAX (MF_FRAME_DATA + 512) /* a secret travels with its name */
#define MF_FRAME_OVERHEAD 9
#define MF_MESSAGE_MAX ((size_t)4 << 20)
#define MF_NONCE_SIZE 32
/* Neither end reads more from a descriptor while this much waits to be sent. */
#define MF_WIRE_BACKLOG ((size_t)256 << 10)

typedef enum {
    MF_FRAME_HELLO = 1,
    MF_FRAME_READY, /* JSON: what took effect in the container */
    MF_FRAME_PING,
    MF_FRAME_BYE,    /* a session's client will send no more */
    MF_FRAME_SECRET, /* name, NUL, value; a session gives them back, for its next client to mask */
    MF_FRAME_PART,   /* the start of a CALL that needs several frames */
    MF_FRAME_CALL,   /* JSON: what to do */
    MF_FRAME_TAR,    /* an empty one ends the archive */
    MF_FRAME_CANCEL,
    MF_FRAME_OUTPUT, /* channel: an mf_output */
    MF_FRAME_MUTE,   /* channel: an mf_output that has lost its reader */
    MF_FRAME_SAMPLE, /* mf_wire_sample */
    MF_FRAME_EXIT,   /* mf_wire_exit */
    MF_FRAME_FILE,   /* mf_wire_file, then the path */
    MF_FRAME_FILE_DATA,
    MF_FRAME_DONE, /* mf_wire_done, then the text of a failure */
    MF_FRAME_OPEN, /* this and the rest: see channel.h */
    MF_FRAME_BYTES,
    MF_FRAME_END,
    MF_FRAME_CREDIT,
    MF_FRAME_STOP,
} mf_frame_type;

typedef struct {
    mf_frame_type type;
    uint16_t channel;
    const char *data; /* valid until the wire next receives */
    size_t len;
} mf_frame;

/* The bytes on their way in and out. It does no I/O itself. */
typedef struct {
    mf_buf in, out;
    size_t in_at, out_at;
} mf_wire;

int mf_wire_init(mf_wire *wire);
void mf_wire_free(mf_wire *wire);
/* Zeroes what has been sent and what has been taken, for when that held a secret. */
void mf_wire_wipe(mf_wire *wire);

/* A failure to queue is kept in wire->out.failed. */
void mf_wire_put(mf_wire *wire, mf_frame_type type, uint16_t channel, const void *data, size_t len);
/* Any amount, as frames of that type. Nothing for no bytes. */
void mf_wire_put_all(mf_wire *wire, mf_frame_type type, uint16_t channel, const char *data,
                     size_t len);
/* Room for the payload of one frame, or NULL; mf_wire_commit sends it. */
char *mf_wire_reserve(mf_wire *wire);
void mf_wire_commit(mf_wire *wire, mf_frame_type type, uint16_t channel, size_t len);
/* One read(2) of at most `most` bytes into a frame, which is sent if it got any. */
ssize_t mf_wire_put_from(mf_wire *wire, mf_frame_type type, uint16_t channel, int fd, size_t most);

/* For a frame whose payload the caller starts to send by itself. The rest is read from `fd`. */
void mf_wire_begin(mf_wire *wire, mf_frame_type type, size_t len);
bool mf_wire_end(mf_wire *wire, int fd, size_t left);
size_t mf_wire_backlog(const mf_wire *wire);
const char *mf_wire_unsent(const mf_wire *wire);
void mf_wire_sent(mf_wire *wire, size_t len);

/* Where to read the next *size bytes, which is 0 while frames wait to be taken. */
char *mf_wire_inbox(mf_wire *wire, size_t *size);
void mf_wire_received(mf_wire *wire, size_t len);
/* 1 with a frame, 0 if more bytes are needed, -1 for a bad frame, of which one byte is dropped. */
int mf_wire_next(mf_wire *wire, mf_frame *frame);
/* Drops bytes up to and including `mark`. Returns false if it has not come yet. */
bool mf_wire_skip_to(mf_wire *wire, const char *mark, size_t len);
