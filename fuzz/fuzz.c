#include "fuzz.h"

#include "base/text.h"
#include "egress/egress.h"

#include <stdio.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    mf_auto_free char *text = malloc(size + 1);
    CHECK(text);
    memcpy(text, data, size);
    text[size] = '\0';
    fuzz(text, size);
    return 0;
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
    abort();
}

/* Should a target ever get as far as the network or an engine, it stops before it is there. */
int STAND_IN(connect)(void)
{
    fuzz_fail(__FILE__, __LINE__, "no target connects");
}

int STAND_IN(getaddrinfo)(void)
{
    fuzz_fail(__FILE__, __LINE__, "no target resolves a name");
}

int STAND_IN(mf_engine_open)(void)
{
    return 0;
}

size_t fuzz_piece(size_t len)
{
    return 1 + len % 23;
}

bool fuzz_same(const mf_buf *a, const mf_buf *b)
{
    return a->len == b->len && memcmp(mf_buf_text(a), mf_buf_text(b), a->len) == 0;
}

void fuzz_renew(mf_wire *wire)
{
    CHECK(wire->in.data || mf_wire_init(wire) == 0);
    mf_buf_cut(&wire->in, 0);
    mf_buf_cut(&wire->out, 0);
    wire->in_at = wire->out_at = 0;
}

void fuzz_frames(const char *data, size_t len, size_t piece,
                 bool (*take)(void *context, const mf_frame *frame), void *context)
{
    static mf_wire wire;
    fuzz_renew(&wire);
    for (size_t at = 0; at < len;) {
        size_t room = 0;
        char *inbox = mf_wire_inbox(&wire, &room);
        size_t count = MF_MIN(MF_MIN(piece, len - at), room);
        CHECK(count > 0);
        memcpy(inbox, data + at, count);
        mf_wire_received(&wire, count);
        at += count;
        mf_frame frame;
        for (int got; (got = mf_wire_next(&wire, &frame));)
            if (got > 0 && !take(context, &frame))
                return;
    }
}

const mf_runtimes *fuzz_runtimes(void)
{
    static mf_runtimes runtimes;
    CHECK(runtimes.count || mf_runtimes_load(&runtimes, NULL) == 0);
    return &runtimes;
}

void fuzz_check_path(const char *path)
{
    CHECK(*path != '/' && strcmp(path, "..") != 0 && !mf_starts_with(path, "../"));
    CHECK(!strstr(path, "/../") && !mf_ends_with(path, "/.."));
}

void fuzz_check_job(const mf_job *job, const mf_strv *granted)
{
    CHECK(!job->image && !job->oci_runtime && !job->out_dir);
    for (size_t i = 0; i < job->input_count; i++) {
        CHECK(!job->inputs[i].source);
        fuzz_check_path(job->inputs[i].path);
    }
    for (size_t i = 0; i < job->allow_hosts.count; i++)
        CHECK(mf_egress_grants(granted, job->allow_hosts.items[i]));
}

void fuzz_check_json(json_object *value)
{
    size_t len = 0;
    const char *text = mf_json_text(value, &len);
    mf_auto_json json_object *again = NULL;
    mf_error err;
    if (value && mf_json_parse(&again, text, len, &err) < 0)
        fuzz_fail(__FILE__, __LINE__, err.message);
    json_object_put(value);
}
