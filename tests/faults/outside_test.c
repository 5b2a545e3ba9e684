/* Someone removes mayfly's containers or its image. */
#include "fixture.h"

#define REMOVE_ALL "docker ps -aq | xargs -r docker rm -f"

TestSuite(outside, .init = set_up);

Test(outside, a_container_is_removed_or_killed_during_a_run)
{
    const char *ways[] = {REMOVE_ALL, "docker kill $(docker ps -q)", "docker stop $(docker ps -q)"};
    for (size_t i = 0; i < MF_COUNT(ways); i++) {
        begin("mayfly run " WAITING);
        await("grep -q up out");
        must(ways[i]);
        outcome run = finish();
        assert_refused(run, "from outside");
        cr_assert_str_eq(run.out, "up\n");
        assert_nothing_left();
    }
}

Test(outside, containers_are_removed_during_a_batch)
{
    begin_batch("");
    /* With no -r, xargs fails if there is none to remove. */
    must("docker ps -q | xargs docker rm -f");
    outcome batch = finish();
    cr_assert_str_eq(must("wc -l <results.jsonl"), must("wc -l <jobs.jsonl"),
                     "it did not go on: %s", batch.err);
    if (batch.code != 0)
        assert_refused(batch, "--resume");
    assert_resumes("");
    assert_nothing_left();
}

Test(outside, a_session_and_spares_are_removed)
{
    begin_session();
    must("mayfly warm -n 2; " REMOVE_ALL);
    assert_refused(sh("mayfly run --session $SESSION -c 'print(x)'"), "no session");
    cr_assert_str_eq(must("mayfly run -c 'print(1)'; mayfly warm --stop >&2"), "1\n");

    begin_session();
    begin("mayfly run --session $SESSION " WAITING);
    await("grep -q up out");
    must(REMOVE_ALL);
    assert_refused(finish(), "from outside");
    assert_nothing_left();
}

Test(outside, pruning_spares_the_image_of_a_running_job)
{
    must("mkfifo input");
    begin("mayfly run -t 0 -c 'print(\"up\", flush=True); input(); import decimal; print(1)' "
          "<>input");
    await("grep -q up out");
    must("docker system prune -af; echo >input");
    outcome run = finish();
    assert_exit(run, 0);
    cr_assert_str_eq(run.out, "up\n1\n");
    assert_nothing_left();
}

Test(outside, a_session_outlives_its_images_name)
{
    begin_session();
    must("docker system prune -af; XDG_CACHE_HOME=$PWD/cache mayfly image prune --all\n"
         "docker images --format '{{.Repository}}:{{.Tag}}' 'mayfly-*' | xargs -r docker rmi -f");
    assert_session_lives();
    cr_assert_str_empty(must("docker images -q 'mayfly-*'"), "a call built the image again");
}

Test(outside, an_image_pruned_under_a_client_is_built_again)
{
    /* On top of an image of the user's, since a whole runtime takes long to build. */
    must("docker image prune -af; tar -C /bin -c busybox | docker import - own; mkfifo input\n"
         "jq -nc 'range(4) | {argv: [\"/busybox\", \"echo\", \"\\(.)\"]}' >jobs.jsonl");
    begin("mayfly batch - --image own -j 1 --isolation fresh < <(head -n 1 jobs.jsonl; cat input)");
    await("test -s out");
    await(REMOVE_ALL "; docker image prune -af --filter label=mayfly\n"
                     "[ -z \"$(docker images -q --filter label=mayfly)\" ]");
    must("tail -n 3 jobs.jsonl >input");
    outcome batch = finish();
    assert_exit(batch, 0);
    cr_assert_str_eq(must("jq -j .stdout out"), "0\n1\n2\n3\n");
    assert_nothing_left();
}
