#include "support/jobs.h"

/* `spares` prints the ids of those that are ready. */
#define SPARES \
    CONTAINERS_OF "spares() { ls .state/mayfly/*/spares | cut -s -d. -f3 | cut -c1-12; }\n"

static void stop(void)
{
    sh("mayfly warm --stop");
}

TestSuite(warm, .fini = stop);

Test(warm, a_spare_that_matches_is_used_once_and_replaced)
{
    outcome run =
        sh(SPARES "set -e; mayfly warm -n 1 -m 200m; first=$(spares)\n"
                  "mayfly run -c 'print(1)'; [ \"$(spares)\" = $first ]\n"
                  "mayfly run -m 200m -t 5 -c 'print(2)'\n"
                  "replaced() { [ -n \"$(spares)\" ] && [ \"$(spares)\" != $first ] && ! docker "
                  "inspect $first &> /dev/null; }\n"
                  "eventually replaced; second=$(spares)\n"
                  "mayfly warm --stop; [ -z \"$(spares)$(docker ps -q --filter id=$second)\" ]");
    assert_exit(run, 0);
    cr_assert_str_eq(run.out, "1\n2\n");
}

Test(warm, fifty_runs_at_once_never_share_one)
{
    outcome run =
        sh(SPARES "mayfly warm -n 6 -l bash && spares > ready || exit\n"
                  "for i in $(seq 50); do mayfly run -l bash -c \"ls /tmp; touch /tmp/$i; sleep "
                  "0.2; ls /tmp\" > out$i & done; wait\n"
                  "for i in $(seq 50); do [ \"$(cat out$i)\" = $i ] || exit 1; done\n"
                  "[ $(wc -l < ready) = 6 ] && ! spares | grep -Ff ready");
    assert_exit(run, 0);
}

Test(warm, an_interrupt_during_a_claim_costs_only_that_spare)
{
    outcome run =
        sh(SPARES "mayfly warm -n 3 -l bash && spares > ready || exit\n"
                  "ASAN_OPTIONS=detect_leaks=0 strace -o trace -e unlinkat "
                  "-e inject=unlinkat:signal=INT:when=1 mayfly run -l bash -c 'echo ran'\n"
                  "echo $? $(spares | grep -cFf ready)\n"
                  "taken=$(grep -vFf <(spares) ready)\n"
                  "removed() { ! docker inspect $taken &> /dev/null; }; eventually removed");
    cr_assert_str_eq(run.out, "130 2\n", "%s%s", run.out, run.err);
    assert_exit(run, 0);
}

Test(warm, an_idle_spare_removes_itself_and_a_run_goes_on_without_it)
{
    outcome run = sh(SPARES "mayfly warm -n 1 --idle 2s & pid=$!; wait $pid && eventually gone "
                            "$pid && mayfly run -c 'print(1)'");
    assert_exit(run, 0);
    cr_assert_str_eq(run.out, "1\n");
}

/* Whether output is lost when a container ends depends on the engine's buffers, so it must not. */
Test(warm, a_container_outlasts_its_idle_limit_while_its_reader_stalls)
{
    outcome run = sh(SPARES "mayfly warm -n 1 --idle 3s; box=$(spares)\n"
                            "mayfly exec -- head -c 200000 /dev/zero |\n"
                            "{ sleep 6; docker inspect -f '{{.State.Running}}' $box; wc -c; }");
    cr_assert_str_eq(run.out, "true\n200000\n", "%s%s", run.out, run.err);
}
