#include "server.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/limits.h"

#include <cjose/jws.h>
#include <curl/curl.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#define PATIENCE_MS 600000 /* the first test to run builds the images */

static pid_t server;
static int to_server = -1;
static FILE *from_server;
static const char *token = TOKEN;
static json_object *kept;

static json_object *keep(json_object *value)
{
    if (!kept)
        kept = json_object_new_array();
    return mf_json_push(kept, value);
}

static const char *keep_text(const char *text)
{
    return json_object_get_string(keep(json_object_new_string(text)));
}

static const char *MF_PRINTF(1, 0) formatted(const char *format, va_list args)
{
    mf_auto_free char *text = NULL;
    cr_assert(vasprintf(&text, format, args) >= 0);
    return keep_text(text);
}

#define FORMATTED(name, format)                   \
    va_list args;                                 \
    va_start(args, format);                       \
    const char *(name) = formatted(format, args); \
    va_end(args)

static const char *MF_PRINTF(1, 2) textf(const char *format, ...)
{
    FORMATTED(text, format);
    return text;
}

static void launch(const char *command)
{
    put("secret", SECRET "\n");
    put("server.log", "");
    setenv("MAYFLY_TOKEN", TOKEN, 0);
    const char *script = textf("exec mayfly %s 2>server.log", command);
    int in[2];
    int out[2];
    cr_assert(pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0);
    server = fork();
    cr_assert(server >= 0);
    if (!server) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(in[0], STDIN_FILENO);
        dup2(out[1], STDOUT_FILENO);
        execlp("bash", "bash", "-c", script, NULL);
        _exit(127);
    }
    close(in[0]);
    close(out[1]);
    to_server = in[1];
    from_server = fdopen(out[0], "r");
}

void await(const char *script)
{
    int64_t deadline = mf_now_ms() + PATIENCE_MS;
    while (sh(script).code != 0) {
        cr_assert(mf_now_ms() < deadline, "never true: %s", script);
        cr_assert(!server || waitpid(server, NULL, WNOHANG) == 0, "the server ended: %s",
                  sh("cat server.log").out);
        usleep(50000);
    }
}

void serve_start(const char *format, ...)
{
    FORMATTED(options, format);
    launch(textf("serve --listen 127.0.0.1:0 %s", options));
    await("grep -q 'listening on' server.log");
    setenv("URL", sh("sed -n 's/.*listening on //p' server.log | tr -d '\\n'").out, 1);
}

void mcp_start(const char *format, ...)
{
    FORMATTED(options, format);
    launch(textf("mcp %s", options));
    unsetenv("URL");
}

void server_signal(int signal)
{
    cr_assert(kill(server, signal) == 0);
}

void server_wait(void)
{
    int status = 0;
    mf_close(&to_server);
    cr_assert(waitpid(server, &status, 0) == server);
    server = 0;
    cr_assert_eq(status, 0, "the server's status is %#x: %s", status, sh("cat server.log").out);
}

void server_stop(void)
{
    server_signal(SIGTERM);
    server_wait();
}

void use_token(const char *new_token)
{
    token = new_token;
}

void use_jwt(const char *subject, const char *role)
{
    use_jwt_for(subject, role, 3600);
}

void use_jwt_for(const char *subject, const char *role, int seconds)
{
    const char *claims = textf(
        "{\"iss\": \"us\", \"aud\": \"mayfly\", \"exp\": %ld, \"sub\": \"%s\", \"role\": \"%s\"}",
        time(NULL) + seconds, subject, role);
    cjose_jwk_t *key = cjose_jwk_create_oct_spec((const uint8_t *)SECRET, strlen(SECRET), NULL);
    cjose_header_t *header = cjose_header_new(NULL);
    cjose_header_set(header, CJOSE_HDR_ALG, CJOSE_HDR_ALG_HS256, NULL);
    cjose_jws_t *jws = cjose_jws_sign(key, header, (const uint8_t *)claims, strlen(claims), NULL);
    cr_assert(cjose_jws_export(jws, &token, NULL));
    token = keep_text(token);
    setenv("JWT", token, 1);
    cjose_jws_release(jws);
    cjose_header_release(header);
    cjose_jwk_release(key);
}

static size_t gather(char *data, size_t size, size_t count, void *buf)
{
    return mf_buf_add(buf, data, size * count) < 0 ? 0 : size * count;
}

response http(const char *path, const char *body, const char *headers)
{
    mf_auto_buf mf_buf head = MF_BUF(MF_MIB);
    mf_auto_buf mf_buf text = MF_BUF(MF_GIB);
    struct curl_slist *list = curl_slist_append(NULL, "Content-Type: application/json");
    if (token)
        curl_slist_append(list, textf("Authorization: Bearer %s", token));
    mf_auto_free char *lines = strdup(headers ? headers : "");
    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && *line;)
        curl_slist_append(list, line);

    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, textf("%s%s", getenv("URL"), path));
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, gather);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &text);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &head);
    if (body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    CURLcode code = curl_easy_perform(curl);
    response reply = {.head = keep_text(mf_buf_text(&head)), .text = keep_text(mf_buf_text(&text))};
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(list);
    cr_assert_eq(code, CURLE_OK, "%s: %s\n%s", path, curl_easy_strerror(code),
                 sh("cat server.log").out);
    if (mf_json_parse(&reply.json, text.data, text.len, NULL) == 0)
        keep(reply.json);
    return reply;
}

response post(const char *path, const char *body)
{
    return http(path, body, NULL);
}

void await_metric(const char *line)
{
    await(textf("curl -s --noproxy '*' -H 'Authorization: Bearer %s' $URL/metrics | grep -qxF '%s'",
                token, line));
}

void mcp_send(const char *line)
{
    cr_assert(mf_write_all(to_server, line, strlen(line)) == 0 && write(to_server, "\n", 1) == 1);
}

json_object *mcp_receive(void)
{
    mf_auto_free char *line = NULL;
    size_t size = 0;
    return getline(&line, &size, from_server) < 0 ? NULL : parsed(line);
}

json_object *rpc(const char *method, const char *params)
{
    const char *message = textf(
        "{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"%s\", \"params\": %s}", method, params);
    if (getenv("URL")) {
        response reply = post("/mcp", message);
        assert_status(reply, 200, "jsonrpc");
        return reply.json;
    }
    mcp_send(message);
    json_object *reply = mcp_receive();
    cr_assert(reply, "no reply: %s", sh("cat server.log").out);
    return reply;
}

json_object *tool(const char *name, const char *format, ...)
{
    FORMATTED(arguments, format);
    json_object *reply =
        rpc("tools/call", textf("{\"name\": \"%s\", \"arguments\": %s}", name, arguments));
    cr_assert(mf_json_get(reply, "result"), "%s", mf_json_text(reply, NULL));
    return mf_json_get(reply, "result");
}

const char *at(json_object *value, const char *pointer)
{
    json_object *found = NULL;
    json_pointer_get(value, pointer, &found);
    return found ? json_object_get_string(found) : "null";
}

const char *tool_text(json_object *result)
{
    return at(result, "/content/0/text");
}

const char *start_session(void)
{
    json_object *result = tool("start_session", "{}");
    assert_at(result, "/isError", "false");
    return at(result, "/structuredContent/session");
}

void assert_status(response reply, long status, const char *part)
{
    cr_assert_eq(reply.status, status, "HTTP %ld, not %ld: %.2000s", reply.status, status,
                 reply.text);
    assert_has(reply.text, part);
}

void assert_tool_error(json_object *result, const char *part)
{
    assert_at(result, "/isError", "true");
    assert_has(tool_text(result), part);
}

json_object *audit_log(void)
{
    return sh_json("echo \"[$(paste -sd, audit.jsonl)]\"");
}

long own_memory(void)
{
    return 200 * MF_MIB + (long)(getpid() % 50000) * 4096;
}

int own_containers(void)
{
    outcome found = shf("docker ps -aq --filter label=mayfly | xargs -r docker inspect -f "
                        "'{{.HostConfig.Memory}}' 2>/dev/null | grep -cx %ld",
                        own_memory());
    return (int)strtol(found.out, NULL, 10);
}

outcome drive(const char *arguments)
{
    cr_assert(getenv("MAYFLY_TEST_VENV"),
              "MAYFLY_TEST_VENV is not set: use scripts/test, or point it at a "
              "virtual environment with tests/gateway/requirements.txt");
    outcome result =
        shf("NO_PROXY='*' \"$MAYFLY_TEST_VENV/bin/python\" -B '" SOURCE_DIR "'/tests/gateway/%s",
            arguments);
    cr_assert_eq(result.code, 0, "%s failed:\n%.1000s\n%s", arguments, result.out,
                 result.err + strlen(result.err) - MF_MIN(strlen(result.err), 3000));
    return result;
}
