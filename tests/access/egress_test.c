/*
 * --allow-host through the real command. Each test has a network namespace with no way out, where
 * 11.0.0.1 stands for a public address, and names come from a private hosts file alone.
 */
#include "support/shell.h"

#include <sched.h>
#include <signal.h>

static pid_t server;

static void enter_network(void)
{
    outcome built = sh("mayfly run -c pass");
    assert_exit(built, 0);
    cr_assert_eq(unshare(CLONE_NEWNET | CLONE_NEWNS), 0, "these tests need root");
    put("hosts", "11.0.0.1 api.test other.test a.wild.test\n10.0.0.1 inside.wild.test\n"
                 "127.0.0.1 localhost\n");
    put("nsswitch.conf", "hosts: files\n");
    outcome started =
        sh("set -e; mount --make-rprivate /\n"
           "mount --bind hosts /etc/hosts; mount --bind nsswitch.conf /etc/nsswitch.conf\n"
           "ip link set lo up; ip addr add 11.0.0.1/32 dev lo; ip addr add 10.0.0.1/32 dev lo\n"
           "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
           "-addext subjectAltName=DNS:api.test,DNS:other.test -keyout key.pem -out cert.pem\n"
           "setsid python3 " SOURCE_DIR "/tests/access/servers.py >served 2>server.log &\n"
           "echo $!; wait $!");
    assert_exit(started, 0);
    server = (pid_t)strtol(started.out, NULL, 10);
}

static void stop_server(void)
{
    if (server > 0)
        kill(-server, SIGKILL);
}

TestSuite(egress, .init = enter_network, .fini = stop_server);

static json_object *run(const char *options, const char *code)
{
    put("job.py", code);
    outcome ran =
        shf("mayfly run --json -t 5m -f cert.pem -e SSL_CERT_FILE=cert.pem %s job.py", options);
    assert_exit(ran, 0);
    return parsed(ran.out);
}

/* "host:port decision;" for each attempt. */
static void assert_attempts(json_object *result, const char *expected)
{
    mf_auto_buf mf_buf text = MF_BUF(10000);
    mf_json_each(mf_json_get(result, "egress"), row)
        mf_buf_printf(&text, "%s:%s %s;", member_text(row, "host"), member_text(row, "port"),
                      member_text(row, "decision"));
    cr_assert_str_eq(mf_buf_text(&text), expected);
}

#define GET                                                \
    "import urllib.request\n"                              \
    "def get(url):\n"                                      \
    "    try: return urllib.request.urlopen(url).read()\n" \
    "    except OSError as error: return str(error)\n"

Test(egress, urllib_reaches_allowed_hosts_and_no_others)
{
    json_object *result =
        run("--allow-host api.test --allow-host '*.wild.test'",
            GET "import socket\n"
                "for url in 'http://api.test', 'https://api.test', 'http://a.wild.test':\n"
                "    assert get(url) == b'hello', get(url)\n"
                "assert '403 Forbidden (mayfly: other.test port 443' in get('https://other.test')\n"
                "assert 'a private address' in get('http://inside.wild.test')\n"
                "assert '403' in get('http://11.0.0.1')\n"
                "assert '403' in get('http://api.test/to/http://other.test/')\n"
                "assert socket.socket().connect_ex(('11.0.0.1', 80))\n"
                "assert [name for _, name in socket.if_nameindex()] == ['lo']\n");
    assert_attempts(result, "api.test:80 allowed;api.test:443 allowed;a.wild.test:80 allowed;"
                            "other.test:443 refused;inside.wild.test:80 refused;"
                            "11.0.0.1:80 refused;api.test:80 allowed;other.test:80 refused;");
    assert_has(member_text(result, "anomalies"), "\"refused_egress\",\"value\":4");
    cr_assert_str_eq(sh("cut -d' ' -f1 served | sort -u").out, "a.wild.test\napi.test\n");
}

Test(egress, a_private_address_works_when_it_is_the_entry)
{
    run("--allow-host inside.wild.test --allow-host 10.0.0.1 --allow-host 127.0.0.1:80",
        GET "for host in 'inside.wild.test', '10.0.0.1', '127.0.0.1':\n"
            "    assert get('http://' + host) == b'hello', host\n");
}

Test(egress, a_jobs_own_servers_are_reached_directly)
{
    json_object *result = run("--allow-host localhost.test", GET
                              "import http.server as h, threading\n"
                              "s = h.HTTPServer(('127.0.0.1', 8000), h.SimpleHTTPRequestHandler)\n"
                              "threading.Thread(target=s.serve_forever, daemon=True).start()\n"
                              "assert b'cert.pem' in get('http://localhost:8000')\n");
    assert_attempts(result, "");
}

Test(egress, another_name_in_tls_or_in_host_is_refused)
{
    json_object *result =
        run("--allow-host api.test", GET
            "import http.client, os, ssl\n"
            "assert '403' in get(urllib.request.Request('http://api.test',"
            " headers={'Host': 'other.test'}))\n"
            "c = http.client.HTTPConnection(os.environ['https_proxy'].split('/')[2])\n"
            "c.set_tunnel('api.test', 443); c.connect()\n"
            "try: ssl.create_default_context().wrap_socket(c.sock, server_hostname='other.test')\n"
            "except ssl.SSLError as error: print(error.reason)\n");
    assert_member(result, "stdout", "TLSV1_ALERT_ACCESS_DENIED\n");
    assert_attempts(result, "api.test:80 refused;api.test:443 refused;");
    cr_assert_str_empty(sh("cat served").out);
}

Test(egress, a_job_that_fails_after_a_refusal_is_told_why)
{
    put("job.py", GET "import sys; get('https://other.test'); exit(int(sys.argv[1]))");
    assert_has(sh("mayfly run --allow-host api.test job.py -- 1").err,
               "the proxy refused the job: other.test port 443 is not among the allowed hosts");
    cr_assert_str_empty(sh("mayfly run --allow-host api.test job.py -- 0").err);
}

Test(egress, stats_counts_attempts_that_share_a_row)
{
    put("job.py", GET "for _ in range(1010): get('http://other.test')");
    assert_has(sh("mayfly run -t 120 --stats --allow-host api.test job.py").err,
               "egress: 1010 attempts");
}

Test(egress, requests_and_pip)
{
    outcome copied = sh("cp /usr/share/python-wheels/pip-*.whl pip.whl && mkdir lib && cd "
                        "/usr/lib/python3/dist-packages && cp -rL requests urllib3 idna certifi "
                        "chardet $(ls six.py) \"$OLDPWD/lib\"");
    assert_exit(copied, 0);
    run("--allow-host api.test -f pip.whl -f lib -e PYTHONPATH=lib:pip.whl",
        "import os, requests, subprocess, sys\n"
        "session, body = requests.Session(), os.urandom(3_000_000)\n"
        "session.verify = 'cert.pem'\n"
        "for scheme in 'http', 'https':\n"
        "    for _ in range(2):\n"
        "        assert session.post(f'{scheme}://api.test', body).content == body\n"
        "    subprocess.run([sys.executable, '-m', 'pip', 'install', 'tiny', '--target', scheme,\n"
        "        '-i', f'{scheme}://api.test/simple', '--cert', 'cert.pem', '--trusted-host',\n"
        "        'api.test:80', '--trusted-host', 'api.test' if scheme == 'http' else 'x',\n"
        "        '--disable-pip-version-check'], check=True)\n"
        "    assert os.path.exists(f'{scheme}/tiny.py')\n"
        "refusal = session.post('http://other.test', body)\n"
        "assert refusal.status_code == 403 and 'not among' in refusal.text\n");
}

Test(egress, a_stalled_download_stalls_nothing_else)
{
    json_object *result =
        run("--allow-host api.test",
            GET "import time\n"
                "stalled = urllib.request.urlopen('http://api.test/big')\n"
                "time.sleep(0.5)\n"
                "print('x' * 1_000_000, flush=True)\n"
                "assert get('https://api.test') == b'hello'\n"
                "for _ in range(70): assert stalled.read(1 << 20) == bytes(range(256)) * 4096\n");
    cr_assert_eq(strlen(mf_json_string(result, "stdout")), 1000001);
    assert_has(member_text(result, "anomalies"), "heavy_egress");
}

Test(egress, one_connection_too_many_gets_a_403)
{
    run("--allow-host api.test",
        GET "import os, socket\n"
            "host, port = os.environ['http_proxy'].split('/')[2].split(':')\n"
            "held = [socket.create_connection((host, port)) for _ in range(128)]\n"
            "assert 'only 128 connections' in get('http://api.test'), get('http://api.test')\n");
}

Test(egress, a_job_with_tests_shows_the_attempts_and_anomalies_of_each)
{
    put("key", "hunter2");
    put("job.py", GET "import time\n"
                      "host = input()\n"
                      "if host != 'api':\n"
                      "    host = open('/run/secrets/KEY').read()\n"
                      "    files = [open('/dev/null') for _ in range(600)]; time.sleep(1.5)\n"
                      "get(f'http://{host}.test')\n");
    json_object *result =
        sh_json("jq -cRs '{code: ., tests: [{stdin: (\"key\", \"api\"), expected: \"\"}]}' job.py |"
                "mayfly batch --allow-host api.test --secret KEY=key -");
    assert_member(result, "tests_passed", "2");
    assert_attempts(result, "***.test:80 refused;api.test:80 allowed;");
    assert_lacks(mf_json_text(result, NULL), "hunter2");
    assert_has(member_text(result, "anomalies"), "refused_egress");
    assert_has(member_text(result, "anomalies"), "open_files");
}
