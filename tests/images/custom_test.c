/* --image, on a private engine so that no image is left behind. */
#include "support/registry.h"

/* Builds the image `name` like Alpine's: busybox, and no glibc, bash or /work. */
static void build(const char *name, const char *steps)
{
    put("steps", steps);
    outcome run = shf("set -e; rm -rf c; mkdir -p c/root/{bin,etc,data,var/run}; cd c\n"
                      "cp $(command -v busybox) root/bin; ln -s var/run root/run\n"
                      "for p in sh cat id touch ls; do ln -s busybox root/bin/$p; done\n"
                      "{ echo 'FROM scratch'; echo 'COPY root /'; cat ../steps; } >Dockerfile\n"
                      "DOCKER_BUILDKIT=0 docker build -q -t %s .",
                      name);
    assert_exit(run, 0);
}

Test(custom, the_images_settings_weaken_nothing)
{
    engine_start("");
    build("team/app", "USER root\nWORKDIR /etc\nENV TEAM=\"a b\"\n"
                      "ENV NVIDIA_VISIBLE_DEVICES=all\n"
                      "ENTRYPOINT [\"/bin/sh\", \"-c\", \"echo entrypoint\"]\n"
                      "HEALTHCHECK --interval=50ms CMD touch /tmp/health\n");
    outcome run = sh("mayfly exec --image team/app -- sh -c 'id -u; pwd; echo $TEAM; "
                     "touch /data/x || echo read-only; busybox sleep 0.5; ls /tmp'");
    assert_exit(run, 0);
    cr_assert_str_eq(run.out, "10001\n/work\na b\nread-only\n");
    assert_has(sh("docker inspect -f '{{.Config.Env}}' $(mayfly image build --image team/app)").out,
               "NVIDIA_VISIBLE_DEVICES=void");
    cr_assert_str_eq(sh("mayfly exec --image team/app -- id -u 2>&1").out, "10001\n");
    cr_assert_str_eq(sh("S=hush mayfly exec --image team/app --secret S -- ls /run/secrets").out,
                     "S\n");
}

Test(custom, onbuild_never_runs_and_a_volume_cannot_hide_the_supervisor)
{
    engine_start("");
    build("triggers", "ENV KEPT=yes\nONBUILD RUN touch /etc/ran\n");
    outcome run = sh("mayfly exec --image triggers -- sh -c 'echo $KEPT; ls /etc'");
    assert_exit(run, 0);
    assert_has(run.out, "yes\n");
    assert_lacks(run.out, "ran");
    build("volumes", "VOLUME /opt /work/deep /tmp /run/secrets\n");
    run = sh("S=hush mayfly exec --image volumes --secret S -- sh -c "
             "'touch /tmp/a /work/deep && ! touch /opt/a && ls /run/secrets'");
    assert_exit(run, 0);
}

Test(custom, a_volume_is_a_read_only_directory_with_the_images_files)
{
    engine_start("");
    const char *volumes[] = {"/data", "/data/", "/data /data/deep /run /tmp/a /sys/fs/cgroup"};
    for (size_t i = 0; i < MF_COUNT(volumes); i++) {
        build("app", shf("printf 'COPY Dockerfile /data/kept\\nVOLUME %s'", volumes[i]).out);
        outcome run = sh("S=hush mayfly exec --image app --secret S -- sh -c "
                         "'touch /data/new; ls /data; ls /tmp'");
        cr_expect_str_eq(run.out, "kept\n", "%s: %s%s", volumes[i], run.out, run.err);
    }
}

Test(custom, an_image_with_one_program_and_no_shell)
{
    engine_start("");
    outcome run = sh("set -e; mkdir root; cp $(command -v busybox) root/echo\n"
                     "tar c -C root . | docker import - bare >/dev/null\n"
                     "mayfly exec --image bare -- /echo hi");
    assert_exit(run, 0);
    cr_assert_str_eq(run.out, "hi\n");
}

Test(custom, a_moved_tag_is_noticed_and_a_missing_image_is_pulled_with_the_login)
{
    engine_start("");
    build("app", "ENV V=1\n");
    cr_assert_str_eq(sh("mayfly exec --image app -- sh -c 'echo $V'").out, "1\n");
    build("app", "COPY Dockerfile /moved\n");
    cr_assert_str_eq(sh("mayfly exec --image app -- ls /moved").out, "/moved\n");

    registry_start("me", "s3cret");
    build("next", "ENV V=3\n");
    registry_push("next", "team/app:3");
    const char *command = "mayfly exec --image " REGISTRY "/team/app:3 -- sh -c 'echo $V'";
    assert_exit(shf("DOCKER_CONFIG=$PWD/none %s", command), 125);
    cr_assert_str_eq(shf("DOCKER_CONFIG=$PWD/registry %s", command).out, "3\n");
}

Test(custom, another_architecture_gets_a_clear_error)
{
    engine_start("");
    outcome run =
        sh("set -e; mkdir i; cd i; tar cf layer.tar -T /dev/null\n"
           "printf '{\"architecture\":\"s390x\",\"os\":\"linux\",\"rootfs\":{\"type\":\"layers\","
           "\"diff_ids\":[\"sha256:%s\"]}}' $(sha256sum <layer.tar | cut -c-64) >c.json\n"
           "echo '[{\"Config\":\"c.json\",\"RepoTags\":[\"big:iron\"],"
           "\"Layers\":[\"layer.tar\"]}]' >manifest.json\n"
           "tar c * | docker load; mayfly exec --image big:iron -- true");
    assert_exit(run, 125);
    assert_has(run.err, "big:iron is for linux/s390x");
}
