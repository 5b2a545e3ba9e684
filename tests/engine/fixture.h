/* What the tests of the engine client share. */
#pragma once

#include "engine/container.h"
#include "engine/image.h"
#include "support/shell.h"

#define assert_ok(call) cr_assert((call) == 0, "%s", err.message)
#define assert_fails(call, expected, part)                                 \
    do {                                                                   \
        cr_assert((call) < 0, "it did not fail");                          \
        cr_assert_eq(err.code, expected, "%d: %s", err.code, err.message); \
        assert_has(err.message, part);                                     \
        assert_lacks(err.message, "\n");                                   \
    } while (0)

#define BUSYBOX "mayfly-test-busybox"

/* The engine that the environment names. It is closed when the test ends. */
mf_engine *open_engine(void);
/* Makes the image BUSYBOX there, unless it exists. */
void need_busybox(void);
/* A created container that runs a shell script and removes itself. `host` is more of HostConfig. */
mf_container_id create_script(mf_engine *engine, const char *script, const char *host);
/* Attaches to it and starts it. */
mf_attach *launch(mf_engine *engine, const mf_container_id *id);
/* Writes `input` while it reads, until `want` bytes have come or the stream ends. */
int converse(mf_buf *output, mf_attach *attach, const mf_buf *input, size_t want, mf_error *err);
/* Sends this many patterned bytes through cat in a container, and checks what comes back. */
void assert_echoes(mf_engine *engine, size_t size);
/* For mf_progress, with an mf_buf as its context. */
void collect_line(void *context, const char *text);
