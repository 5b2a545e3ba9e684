#include "sandbox/box.h"

#include "base/codec.h"
#include "wire/messages.h"

#include <stdio.h>
#include <string.h>

#define REGREET_MS 2000

static ssize_t send_some(mf_box *box, mf_error *err)
{
    size_t len = mf_wire_backlog(&box->wire);
    ssize_t sent = len ? mf_attach_write(box->attach, mf_wire_unsent(&box->wire), len, err) : 0;
    if (sent > 0) {
        mf_wire_sent(&box->wire, (size_t)sent);
        int64_t now = mf_now_ms();
        if (box->shape.role == MF_ROLE_SESSION && box->facts &&
            now - box->wrote_ms >= MF_HEARTBEAT_LOST_MS)
            box->lapsed_ms = now;
        box->wrote_ms = now;
    }
    return sent;
}

static ssize_t receive_some(mf_box *box, mf_error *err)
{
    size_t room = 0;
    char *inbox = mf_wire_inbox(&box->wire, &room);
    if (!room)
        return mf_fail(err, MAYFLY_EENGINE, "the container sent what was not asked for");
    ssize_t got = mf_attach_read(box->attach, inbox, room, err);
    if (got > 0)
        mf_wire_received(&box->wire, (size_t)got);
    box->closed = got < 0;
    return got;
}

void mf_box_heartbeat(mf_box *box)
{
    if (box->shape.role != MF_ROLE_SESSION || mf_now_ms() - box->wrote_ms < MF_HEARTBEAT_MS / 2)
        return;
    if (!mf_wire_backlog(&box->wire))
        mf_wire_put(&box->wire, MF_FRAME_PING, 0, NULL, 0);
    send_some(box, NULL);
}

int mf_box_poll(mf_box *box, struct pollfd *fds, size_t count, const mf_cancel *cancel,
                mf_error *err)
{
    if (box->wire.out.failed)
        return mf_no_memory(err);
    /* A failed write shows next as the end of the stream, after what can still be read. */
    ssize_t sent = send_some(box, NULL);
    ssize_t got = receive_some(box, err);
    if (got < 0)
        return -1;
    int64_t now = mf_now_ms();
    bool moved = got > 0 || sent > 0;
    if (moved)
        box->active_ms = now;
    /* A supervisor that has given a client up says no more to it, not even that. */
    if (box->lapsed_ms && now - MF_MAX(box->active_ms, box->lapsed_ms) > 2 * MF_HEARTBEAT_MS)
        return mf_fail(err, MAYFLY_EENGINE,
                       "the session cancelled this call, since mayfly was suspended or cut off "
                       "for %s or more; run it again",
                       mf_format_duration(MF_HEARTBEAT_LOST_MS).text);
    /* A running job is sampled ten times a second, so a long silence is a frozen engine. */
    int64_t patience_ms = mf_engine_patience_ms(box->engine);
    box->silent = now - box->active_ms > patience_ms;
    if (box->silent)
        return mf_fail(err, MAYFLY_EENGINE,
                       "the container has been silent for %s; is the engine frozen?",
                       mf_format_duration(patience_ms).text);
    mf_box_heartbeat(box);

    bool more = sent >= 0 && mf_wire_backlog(&box->wire);
    fds[0] = (struct pollfd){mf_attach_fd(box->attach), more ? POLLIN | POLLOUT : POLLIN, 0};
    fds[1] = (struct pollfd){mf_cancel_fd(cancel), POLLIN, 0};
    if (mf_poll(fds, count, moved ? 0 : now + MF_HEARTBEAT_MS) < 0)
        return mf_fail_errno(err, "poll");
    return fds[1].revents ? mf_cancelled(err) : 0;
}

int mf_box_flush(mf_box *box, size_t backlog, const mf_cancel *cancel, mf_error *err)
{
    struct pollfd fds[MF_BOX_FDS];
    while (mf_wire_backlog(&box->wire) >= backlog)
        if (mf_box_poll(box, fds, MF_BOX_FDS, cancel, err) < 0)
            return -1;
    return 0;
}

bool mf_box_alive(mf_box *box)
{
    return receive_some(box, NULL) == 0;
}

static int say_hello(mf_box *box, char nonce[MF_NONCE_SIZE + 1], mf_error *err)
{
    if (mf_random_hex(nonce, MF_NONCE_SIZE + 1, err) < 0)
        return -1;
    /* The last client of a session may have died in the middle of a frame. */
    size_t padding = box->shape.role == MF_ROLE_SESSION ? MF_FRAME_MAX + MF_FRAME_OVERHEAD : 0;
    char *zeros = mf_buf_room(&box->wire.out, padding);
    if (zeros) {
        memset(zeros, 0, padding);
        mf_buf_grew(&box->wire.out, padding);
    }
    mf_wire_put(&box->wire, MF_FRAME_HELLO, 0, nonce, MF_NONCE_SIZE);
    send_some(box, NULL);
    return 0;
}

static int take_greeting(mf_box *box, const mf_frame *frame, mf_error *err)
{
    if (frame->type == MF_FRAME_READY)
        return mf_json_parse(&box->facts, frame->data, frame->len, NULL) < 0 || !box->facts
                   ? mf_fail(err, MAYFLY_EENGINE, "the container's greeting is damaged")
                   : 0;
    size_t skip = strnlen(frame->data, frame->len) + 1;
    if (frame->type != MF_FRAME_SECRET || skip >= frame->len || box->secret_count == MF_MAX_SECRETS)
        return mf_fail(err, MAYFLY_EENGINE, "the container's greeting is damaged");
    if (mf_secrets_add(&box->secrets, &box->secret_count, frame->data, frame->data + skip,
                       frame->len - skip) < 0)
        return mf_no_memory(err);
    return 0;
}

/* What comes before the nonce was meant for an earlier client. */
static int hear_greeting(mf_box *box, char *nonce, const mf_cancel *cancel, mf_error *err)
{
    struct pollfd fds[MF_BOX_FDS];
    int64_t start_ms = box->active_ms = mf_now_ms();
    int64_t again_ms = start_ms + REGREET_MS;
    for (bool synced = false; !box->facts;) {
        mf_frame frame = {0};
        synced = synced || mf_wire_skip_to(&box->wire, nonce, MF_NONCE_SIZE);
        int got = synced ? mf_wire_next(&box->wire, &frame) : 0;
        if (got ? take_greeting(box, &frame, err) : mf_box_poll(box, fds, MF_BOX_FDS, cancel, err))
            return -1;
        if (synced || mf_now_ms() < again_ms)
            continue;
        if (mf_now_ms() - start_ms > 2 * mf_engine_patience_ms(box->engine))
            return mf_fail(err, MAYFLY_EENGINE, "the container does not answer");
        /* The engine may have mixed the greeting with a dead client's last bytes. */
        again_ms += again_ms - start_ms;
        if (box->shape.role == MF_ROLE_SESSION && say_hello(box, nonce, err) < 0)
            return -1;
    }
    return 0;
}

static int connect_to(mf_box **out, mf_engine *engine, const mf_shape *shape,
                      const mf_container_id *id, bool start, const mf_cancel *cancel, mf_error *err)
{
    mf_auto_box mf_box *box = calloc(1, sizeof *box);
    if (!box)
        return mf_no_memory(err);
    *box = (mf_box){.engine = engine, .id = *id, .shape = *shape, .clean = true};
    char nonce[MF_NONCE_SIZE + 1];
    if (mf_wire_init(&box->wire) < 0)
        return mf_no_memory(err);
    if (mf_attach_open(&box->attach, engine, id, cancel, err) < 0 ||
        say_hello(box, nonce, err) < 0 ||
        (start && mf_container_start(engine, id, cancel, err) < 0) ||
        hear_greeting(box, nonce, cancel, err) < 0)
        return -1;
    *out = mf_steal(&box);
    return 0;
}

static int create(mf_container_id *out, mf_engine *engine, json_object *spec, mf_error *err)
{
    char suffix[13];
    char name[32];
    if (mf_random_hex(suffix, sizeof suffix, err) < 0)
        return -1;
    snprintf(name, sizeof name, "mayfly-%s", suffix);
    return mf_container_create(out, engine, name, spec, err);
}

int mf_box_create(mf_box **out, mf_engine *engine, const mf_shape *shape, json_object *spec,
                  const mf_cancel *cancel, mf_error *err)
{
    mf_container_id id;
    if (create(&id, engine, spec, err) < 0)
        return -1;
    if (connect_to(out, engine, shape, &id, true, cancel, err) == 0)
        return 0;
    /* One that never started would not remove itself. */
    mf_container_remove(engine, id.text, NULL);
    return -1;
}

int mf_box_join(mf_box **out, mf_engine *engine, const mf_shape *shape, const mf_container_id *id,
                const mf_cancel *cancel, mf_error *err)
{
    return connect_to(out, engine, shape, id, false, cancel, err);
}

int mf_box_launch(mf_container_id *out, mf_engine *engine, json_object *spec,
                  const mf_cancel *cancel, mf_error *err)
{
    if (create(out, engine, spec, err) < 0)
        return -1;
    if (mf_container_start(engine, out, cancel, err) == 0)
        return 0;
    mf_container_remove(engine, out->text, NULL);
    return -1;
}

void mf_box_close(mf_box **box)
{
    mf_auto_free mf_box *it = mf_steal(box);
    if (!it)
        return;
    /* With bytes unsent it says nothing, since they might complete a call that has failed. */
    if (it->facts && it->shape.role == MF_ROLE_SESSION && !mf_wire_backlog(&it->wire)) {
        mf_wire_put(&it->wire, MF_FRAME_BYE, 0, NULL, 0);
        send_some(it, NULL);
    }
    if (it->attach)
        mf_attach_close(it->attach);
    if (it->secret_count) {
        mf_buf_wipe(&it->wire.in);
        mf_buf_wipe(&it->wire.out);
    }
    mf_wire_free(&it->wire);
    mf_secrets_free(&it->secrets, &it->secret_count);
    json_object_put(it->facts);
}
