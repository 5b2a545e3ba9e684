#include "base/codec.h"
#include "base/limits.h"
#include "fixture.h"

#include <fcntl.h>

TestSuite(build, .init = need_busybox);

static mf_error err;

static int context_of(const char *dockerfile)
{
    put("context/Dockerfile", dockerfile);
    outcome packed = sh("head -c 3000000 /dev/urandom >context/noise; tar -C context -cf c.tar .");
    assert_exit(packed, 0);
    return open("c.tar", O_RDONLY | O_CLOEXEC);
}

Test(build, makes_lists_and_removes_an_image)
{
    mf_engine *engine = open_engine();
    char tag[40] = "mayfly-test-built:";
    assert_ok(mf_random_hex(strchr(tag, '\0'), 17, &err));
    mf_auto_buf mf_buf lines = MF_BUF(MF_MIB);
    mf_auto_close int fd = context_of("FROM " BUSYBOX "\nCOPY noise /\nLABEL mayfly-test=built\n"
                                      "RUN echo \"<\xc3\xa9>\" >&2; echo /sys/class/net/eth*\n");
    mf_build build = {
        .tag = tag, .context_fd = fd, .progress = &(mf_progress){collect_line, &lines}};
    mf_image_id id;
    assert_ok(mf_image_build(&id, engine, &build, NULL, &err));
    assert_has(lines.data, "\n<\xc3\xa9>\n");
    assert_has(lines.data, "\n/sys/class/net/eth*\n");

    mf_auto_json json_object *image = NULL;
    mf_auto_json json_object *images = NULL;
    assert_ok(mf_image_inspect(&image, engine, tag, &err));
    assert_member(image, "Id", id.text);
    mf_json_release(&image);
    assert_ok(mf_image_list(&images, engine, "mayfly-test=built", &err));
    assert_has(mf_json_text(images, NULL), tag);
    assert_ok(mf_image_remove(engine, tag, &err));
    assert_fails(mf_image_inspect(&image, engine, tag, &err), MAYFLY_ENOTFOUND, tag);
}

Test(build, a_failed_step_is_an_error)
{
    mf_auto_close int fd = context_of("FROM " BUSYBOX "\nRUN exit 3\n");
    mf_image_id id;
    assert_fails(mf_image_build(&id, open_engine(), &(mf_build){.context_fd = fd}, NULL, &err),
                 MAYFLY_EENGINE, "non-zero code: 3");
}

static void cancel_on_hello(void *cancel, const char *text)
{
    if (strcmp(text, "hello") == 0)
        mf_cancel_raise(cancel);
}

Test(build, can_be_cancelled)
{
    mf_auto_close int fd = context_of("FROM " BUSYBOX "\nRUN echo hello; sleep 1000\n");
    MF_CLEANUP(mf_cancel_close) mf_cancel cancel = {-1};
    assert_ok(mf_cancel_init(&cancel, &err));
    mf_build build = {.context_fd = fd, .progress = &(mf_progress){cancel_on_hello, &cancel}};
    mf_image_id id;
    assert_fails(mf_image_build(&id, open_engine(), &build, &cancel, &err), MAYFLY_ECANCELLED,
                 "cancelled");
}
