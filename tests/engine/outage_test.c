#include "fixture.h"
#include "support/engine.h"

static mf_error err;

Test(outage, a_frozen_engine_is_given_up_and_works_again_later)
{
    need_busybox();
    engine_start("");
    engine_load_images(BUSYBOX);
    mf_container_id id = create_script(open_engine(), "cat", "{}");
    setenv("MAYFLY_ENGINE_TIMEOUT", "3", 1);
    mf_engine *engine = open_engine();
    engine_freeze();
    mf_attach *attach = NULL;
    mf_container_fate fate;
    assert_fails(mf_attach_open(&attach, engine, &id, NULL, &err), MAYFLY_EENGINE, "not answered");
    assert_fails(mf_container_get_fate(&fate, engine, &id, &err), MAYFLY_EENGINE, "not answered");
    engine_thaw();
    sh("docker version");
    assert_ok(mf_container_remove(engine, id.text, &err));
}

Test(outage, kept_connections_survive_a_restart)
{
    need_busybox();
    engine_start("");
    engine_load_images(BUSYBOX);
    mf_engine *engine = open_engine();
    engine_restart();
    assert_echoes(engine, 1000);
    engine_kill();
    assert_fails(mf_engine_ping(engine, NULL, &err), MAYFLY_EENGINE, "no Docker engine answers");
    engine_restart();
    assert_echoes(engine, 1000);
}
