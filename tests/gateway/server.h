/* A real `mayfly serve` or `mayfly mcp`, one to a test, and ways to talk to it. */
#pragma once

#include "support/shell.h"

#define TOKEN "a-token-that-is-long-enough"
#define SECRET "0123456789abcdef0123456789abcdef"
#define JWT_SETTINGS \
    "\"jwt\": {\"issuer\": \"us\", \"audience\": \"mayfly\", \"secret_file\": \"secret\"}"

typedef struct {
    long status;
    const char *head, *text;
    json_object *json; /* NULL unless the text is JSON */
} response;

/* Each sets MAYFLY_TOKEN to TOKEN unless the test has set it. serve_start also sets $URL. */
void serve_start(const char *format, ...) MF_PRINTF(1, 2);
void mcp_start(const char *format, ...) MF_PRINTF(1, 2);
void server_signal(int signal);
/* Closes its input, and checks that it exits with 0. */
void server_wait(void);
/* The same after SIGTERM. */
void server_stop(void);

/* Later requests carry this token, or none. It is TOKEN at first. */
void use_token(const char *token);
/* Signed with SECRET, for JWT_SETTINGS. */
void use_jwt(const char *subject, const char *role);
void use_jwt_for(const char *subject, const char *role, int seconds);
/* A POST, or without a body a GET. `headers` is NULL, or lines. */
response http(const char *path, const char *body, const char *headers);
response post(const char *path, const char *body);
/* Polls /metrics until it has this line. */
void await_metric(const char *line);

void mcp_send(const char *line);
/* NULL at the end of the output. */
json_object *mcp_receive(void);
/* A legacy request over whichever transport runs. Returns the whole reply. */
json_object *rpc(const char *method, const char *params);
/* The result of a tool call, with these arguments. */
json_object *tool(const char *name, const char *format, ...) MF_PRINTF(2, 3);
const char *tool_text(json_object *result);
const char *start_session(void);

/* The value at a JSON pointer: a string's own text, or JSON for anything else. */
const char *at(json_object *value, const char *pointer);
#define assert_at(value, pointer, expected)                                                 \
    do {                                                                                    \
        json_object *whole = (value);                                                       \
        cr_assert_str_eq(at(whole, pointer), expected, "%s is not %s in: %.2000s", pointer, \
                         expected, mf_json_text(whole, NULL));                              \
    } while (0)
void assert_status(response reply, long status, const char *part);
void assert_tool_error(json_object *result, const char *part);

/* The lines of audit.jsonl, as a list. */
json_object *audit_log(void);
/* A memory limit that no other test has, by which this test's containers are known. */
long own_memory(void);
int own_containers(void);
/* Polls until the script succeeds. */
void await(const char *script);
/* Runs a script of this folder with the virtual environment's Python, and checks that it passes. */
outcome drive(const char *arguments);
