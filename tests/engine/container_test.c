#include "base/limits.h"
#include "fixture.h"

#include <fcntl.h>
#include <pthread.h>

TestSuite(container, .init = need_busybox);

static mf_error err;

/* Reads to the end of the stream, and asks what became of the container. */
static mf_container_fate fate_of(mf_engine *engine, const mf_container_id *id, mf_attach *attach)
{
    mf_auto_buf mf_buf output = MF_BUF(MF_MIB);
    assert_fails(converse(&output, attach, NULL, SIZE_MAX, &err), MAYFLY_EENGINE, "stream ended");
    mf_attach_close(attach);
    mf_container_fate fate;
    assert_ok(mf_container_get_fate(&fate, engine, id, &err));
    return fate;
}

static void await_removal(const mf_container_id *id)
{
    outcome gone =
        shf("for i in {1..600}; do docker inspect %s || exit 0; sleep .1; done; exit 1", id->text);
    assert_exit(gone, 0);
}

Test(container, carries_binary_data_both_ways)
{
    assert_echoes(open_engine(), 20 * MF_MIB);
}

Test(container, end_of_stream_quotes_standard_error)
{
    mf_engine *engine = open_engine();
    mf_container_id id = create_script(engine, "echo out; printf 'a\\033b\\n' >&2; exit 7", "{}");
    mf_attach *attach = launch(engine, &id);
    cr_assert(fcntl(mf_attach_fd(attach), F_GETFD) & FD_CLOEXEC);
    mf_auto_buf mf_buf output = MF_BUF(MF_MIB);
    assert_fails(converse(&output, attach, NULL, SIZE_MAX, &err), MAYFLY_EENGINE, ": a\\x1bb");
    cr_assert_str_eq(output.data, "out\n");
    while (mf_attach_write(attach, "x", 1, &err) >= 0)
        continue;
    mf_container_fate fate = fate_of(engine, &id, attach);
    cr_assert(fate.died && !fate.oom && !fate.killed && fate.exit_code == 7);
}

Test(container, closing_the_stream_ends_it_and_its_fate_outlives_it)
{
    mf_engine *engine = open_engine();
    mf_container_id id = create_script(engine, "cat; exit 3", "{}");
    mf_attach_close(launch(engine, &id));
    await_removal(&id);
    mf_container_fate fate;
    assert_ok(mf_container_get_fate(&fate, engine, &id, &err));
    cr_assert(fate.died && !fate.oom && !fate.killed && fate.exit_code == 3);
}

Test(container, fate_tells_a_memory_kill)
{
    mf_engine *engine = open_engine();
    mf_container_id id = create_script(engine, "tail /dev/zero; sleep 1; exit 9",
                                       "{\"Memory\":16777216,\"MemorySwap\":16777216}");
    mf_container_fate fate = fate_of(engine, &id, launch(engine, &id));
    cr_assert(fate.died && fate.oom && !fate.killed);
}

Test(container, fate_tells_a_removal_from_outside)
{
    mf_engine *engine = open_engine();
    mf_container_id id = create_script(engine, "cat", "{}");
    mf_attach *attach = launch(engine, &id);
    mf_container_fate fate;
    assert_ok(mf_container_get_fate(&fate, engine, &id, &err));
    cr_assert(!fate.died && !fate.killed);
    shf("docker rm -f %s", id.text);
    fate = fate_of(engine, &id, attach);
    cr_assert(fate.died && fate.killed && !fate.oom && fate.exit_code == 137);
}

Test(container, is_listed_inspected_and_removed)
{
    mf_engine *engine = open_engine();
    mf_container_id id = create_script(engine, "true", "{}");
    mf_auto_json json_object *ours = NULL;
    mf_auto_json json_object *others = NULL;
    mf_auto_json json_object *details = NULL;
    assert_ok(mf_container_list(&ours, engine, "mayfly-test=engine", &err));
    assert_has(mf_json_text(ours, NULL), id.text);
    assert_ok(mf_container_list(&others, engine, "mayfly-test=a \"b\"&all=0", &err));
    cr_assert_eq(mf_json_length(others), 0);
    assert_ok(mf_container_inspect(&details, engine, id.text, &err));
    assert_member(mf_json_get(details, "State"), "Status", "created");
    mf_json_release(&details);

    assert_ok(mf_container_remove(engine, id.text, &err));
    assert_ok(mf_container_remove(engine, id.text, &err));
    mf_attach *attach = NULL;
    assert_fails(mf_container_inspect(&details, engine, id.text, &err), MAYFLY_ENOTFOUND, id.text);
    assert_fails(mf_attach_open(&attach, engine, &id, NULL, &err), MAYFLY_ENOTFOUND, id.text);
    assert_fails(mf_container_start(engine, &id, NULL, &err), MAYFLY_ENOTFOUND, id.text);
}

Test(container, a_name_cannot_reach_another_path)
{
    mf_engine *engine = open_engine();
    const char *names[] = {"",   "..",  "a/../../images/x", "a?force=0",
                           "a#", "a b", "a\r\nX: 1",        "a/"};
    for (size_t i = 0; i < MF_COUNT(names); i++)
        assert_fails(mf_container_remove(engine, names[i], &err), MAYFLY_EINVALID, "not a name");
}

static void *ask_often(void *engine)
{
    for (int i = 0; i < 20; i++) {
        mf_auto_json json_object *image = NULL;
        json_object *info = NULL;
        if (mf_image_inspect(&image, engine, BUSYBOX, NULL) < 0 ||
            mf_engine_info(&info, engine, NULL, NULL) < 0 || mf_json_int(info, "NCPU", 0) < 1)
            return NULL;
    }
    return engine;
}

Test(container, threads_share_an_engine)
{
    mf_engine *engine = open_engine();
    pthread_t threads[20];
    for (size_t i = 0; i < MF_COUNT(threads); i++)
        cr_assert(pthread_create(&threads[i], NULL, ask_often, engine) == 0);
    for (size_t i = 0; i < MF_COUNT(threads); i++) {
        void *result = NULL;
        cr_assert(pthread_join(threads[i], &result) == 0 && result);
    }
}
