#include "base/limits.h"
#include "fixture.h"
#include "support/engine.h"
#include "support/jobs.h"

static mf_error err;
static mf_engine *refused;

static void must(const char *script)
{
    outcome done = sh(script);
    assert_exit(done, 0);
}

/* In good/, an authority and a pair that it signed, for both ends. In bad/, another's. */
static void make_certificates(void)
{
    must("set -e; for folder in good bad; do mkdir $folder; cd $folder\n"
         "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'\n"
         "$new -subj /CN=$folder -keyout ca.key -out ca.pem\n"
         "$new -subj /CN=engine -CA ca.pem -CAkey ca.key -keyout key.pem -out cert.pem "
         "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE\n"
         "cd ..; done; mkdir anonymous; cp good/ca.pem anonymous");
}

static void start(const char *arguments)
{
    need_busybox();
    engine_start(arguments);
    engine_load_runtimes("python");
    engine_load_images(BUSYBOX);
    engine_join_network();
    setenv("DOCKER_CONFIG", scratch(), 1);
}

/* The command, as a user of that engine runs it. */
static void assert_jobs_run(void)
{
    outcome run = sh(
        EVENTUALLY "set -eo pipefail; head -c 3M /dev/urandom >data\n"
                   "mayfly exec -f data --out out -- cp data copy; cmp data out/copy\n"
                   "jq -nc 'range(3) | {code: \"print(\\(.))\"}' | mayfly batch - | jq -j .stdout\n"
                   "id=$(mayfly session start); mayfly run --session $id -c 'x = 3'\n"
                   "mayfly run --session $id -c x; mayfly session stop $id >&2\n"
                   /* A process that outlives the run replaces its spare. */
                   "mayfly warm -n 1; for n in 4 5 6; do mayfly run -c \"print($n)\"\n"
                   "eventually eval 'ls .state/mayfly/*/spares | grep -F . >&2'\n"
                   "done; mayfly warm --stop >&2\n"
                   "eventually eval '! docker ps -aq | grep . >&2'");
    assert_exit(run, 0);
    cr_assert_str_eq(run.out, "0\n1\n2\n3\n4\n5\n6\n");
}

Test(remote, tcp_with_tls)
{
    make_certificates();
    start("-H tcp://127.0.0.1:2376 --tlsverify --tlscacert good/ca.pem --tlscert good/cert.pem "
          "--tlskey good/key.pem");
    must("docker context create far --docker "
         "host=tcp://127.0.0.1:2376,ca=good/ca.pem,cert=good/cert.pem,key=good/key.pem");
    setenv("DOCKER_HOST", "tcp://127.0.0.1:2376", 1);
    setenv("https_proxy", "http://127.0.0.1:1", 1);
    assert_fails(mf_engine_open(&refused, NULL, NULL, &err), MAYFLY_EENGINE, "wants TLS");

    setenv("DOCKER_TLS_VERIFY", "1", 1);
    setenv("DOCKER_CERT_PATH", "good", 1);
    assert_echoes(open_engine(), 20 * MF_MIB);
    assert_jobs_run();
    assert_fails(mf_engine_open(&refused, "tcp://localhost:2376", NULL, &err), MAYFLY_EENGINE,
                 "no alternative certificate subject name");
    setenv("DOCKER_CERT_PATH", "anonymous", 1);
    assert_fails(mf_engine_open(&refused, NULL, NULL, &err), MAYFLY_EENGINE, "cert.pem");
    must("cp good/cert.pem good/key.pem bad");
    setenv("DOCKER_CERT_PATH", "bad", 1);
    assert_fails(mf_engine_open(&refused, NULL, NULL, &err), MAYFLY_EENGINE, "SSL certificate");
    unsetenv("DOCKER_TLS_VERIFY");
    setenv("DOCKER_TLS", "1", 1);
    open_engine();

    unsetenv("DOCKER_TLS");
    unsetenv("DOCKER_HOST");
    setenv("DOCKER_CONTEXT", "far", 1);
    assert_echoes(open_engine(), 1000);
}

Test(remote, ssh)
{
    start("");
    must("set -e; for key in host user; do ssh-keygen -qt ed25519 -N '' -f $key; done\n"
         "echo \"[127.0.0.1]:2222 $(cat host.pub)\" >known_hosts\n"
         /* ssh finds its configuration by the user's entry in /etc/passwd, not by HOME. */
         "mkdir bin; printf '#!/bin/sh\\nexec %s -F %s \"$@\"\\n' $(command -v ssh) "
         "$PWD/ssh_config >bin/ssh; chmod +x bin/ssh\n"
         "printf '%s\\n' \"IdentityFile $PWD/user\" \"UserKnownHostsFile $PWD/known_hosts\" "
         ">ssh_config");
    engine_sh("mkdir -p /run/sshd; $(command -v sshd) -Def /dev/null -h $PWD/host "
              "-o ListenAddress=127.0.0.1:2222 -o AuthorizedKeysFile=$PWD/user.pub -o UsePAM=yes "
              "-o StrictModes=no -o PidFile=none -o SetEnv=DOCKER_HOST=$DOCKER_HOST 2>sshd.log &\n"
              "await grep -q listening sshd.log");
    setenv("PATH", sh("printf %s \"$PWD/bin:$PATH\"").out, 1);

    setenv("DOCKER_HOST", "ssh://root@127.0.0.1:2222", 1);
    assert_echoes(open_engine(), 20 * MF_MIB);
    assert_jobs_run();
    setenv("DOCKER_HOST", sh("printf %s ssh://127.0.0.1:2222$PWD/docker.sock").out, 1);
    open_engine();
    /* This shell and the one pooled connection: no ssh is left over, not even as a zombie. */
    cr_assert_str_eq(sh("pgrep -cxP $PPID ssh").out, "1\n");

    assert_fails(mf_engine_open(&refused, "ssh://127.0.0.1:2222/absent.sock", NULL, &err),
                 MAYFLY_EENGINE, "absent.sock");
    assert_fails(mf_engine_open(&refused, "ssh://127.0.0.1:2223", NULL, &err), MAYFLY_EENGINE,
                 "Connection refused");
    put("user.pub", "");
    assert_fails(mf_engine_open(&refused, NULL, NULL, &err), MAYFLY_EENGINE, "Permission denied");
    setenv("PATH", "/nowhere", 1);
    assert_fails(mf_engine_open(&refused, NULL, NULL, &err), MAYFLY_ESYSTEM, "cannot run ssh");
    setenv("PATH", "/usr/bin:/bin", 1);
}
