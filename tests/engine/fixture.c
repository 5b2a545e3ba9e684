#include "fixture.h"

#include "base/limits.h"

static mf_engine *opened;

static void close_engine(void)
{
    mf_engine_close(mf_steal(&opened));
}

mf_engine *open_engine(void)
{
    mf_error err;
    close_engine();
    assert_ok(mf_engine_open(&opened, NULL, NULL, &err));
    atexit(close_engine);
    return opened;
}

void need_busybox(void)
{
    outcome made = sh("docker image inspect " BUSYBOX " >/dev/null 2>&1 && exit\n"
                      "set -e; mkdir -p root/bin; cp /bin/busybox root/bin\n"
                      "for name in sh cat sleep tail; do ln -sf busybox root/bin/$name; done\n"
                      "tar -C root -c . | docker import - " BUSYBOX);
    assert_exit(made, 0);
}

mf_container_id create_script(mf_engine *engine, const char *script, const char *host)
{
    json_object *spec = parsed("{\"Image\":\"" BUSYBOX "\",\"Cmd\":[\"/bin/sh\",\"-c\"],"
                               "\"OpenStdin\":true,\"StdinOnce\":true,\"NetworkDisabled\":true,"
                               "\"Labels\":{\"mayfly-test\":\"engine\"}}");
    mf_json_push(mf_json_get(spec, "Cmd"), json_object_new_string(script));
    json_object *config = mf_json_set(spec, "HostConfig", json_object_get(parsed(host)));
    mf_json_set_bool(config, "AutoRemove", true);
    mf_json_set_string(config, "NetworkMode", "none");
    mf_json_set(config, "LogConfig", json_object_get(parsed("{\"Type\":\"none\"}")));
    mf_container_id id;
    mf_error err;
    assert_ok(mf_container_create(&id, engine, NULL, spec, &err));
    return id;
}

mf_attach *launch(mf_engine *engine, const mf_container_id *id)
{
    mf_attach *attach = NULL;
    mf_error err;
    assert_ok(mf_attach_open(&attach, engine, id, NULL, &err));
    assert_ok(mf_container_start(engine, id, NULL, &err));
    return attach;
}

int converse(mf_buf *output, mf_attach *attach, const mf_buf *input, size_t want, mf_error *err)
{
    size_t left = input ? input->len : 0;
    while (output->len < want) {
        char block[70000];
        ssize_t sent =
            left ? mf_attach_write(attach, input->data + input->len - left, left, err) : 0;
        ssize_t got = sent < 0 ? -1 : mf_attach_read(attach, block, sizeof block, err);
        if (got < 0)
            return -1;
        left -= (size_t)sent;
        mf_buf_add(output, block, (size_t)got);
        short events = left ? POLLIN | POLLOUT : POLLIN;
        if (!sent && !got &&
            mf_wait(mf_attach_fd(attach), events, mf_now_ms() + 120000, NULL, err) < 1)
            cr_assert_fail("the stream stalled after %zu bytes", output->len);
    }
    return 0;
}

void assert_echoes(mf_engine *engine, size_t size)
{
    mf_auto_buf mf_buf input = MF_BUF(size);
    mf_auto_buf mf_buf output = MF_BUF(2 * size);
    char *bytes = mf_buf_room(&input, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)(i * 2654435761U >> 13);
    mf_buf_grew(&input, size);
    mf_container_id id = create_script(engine, "exec cat", "{}");
    mf_attach *attach = launch(engine, &id);
    mf_error err;
    assert_ok(converse(&output, attach, &input, size, &err));
    mf_attach_close(attach);
    cr_assert(output.len == size && memcmp(input.data, output.data, size) == 0);
    assert_ok(mf_container_remove(engine, id.text, &err));
}

void collect_line(void *context, const char *text)
{
    mf_buf_printf(context, "%s\n", text);
}
