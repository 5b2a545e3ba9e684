#include "gateway/policy.h"
#include "server.h"

#define EXAMPLE "'" SOURCE_DIR "/examples/policy.json'"
#define ROLE(members) "{\"version\": 1, \"roles\": {\"r\": {" members "}}}"
#define WITH(members) "{\"version\": 1, " members ", \"roles\": {\"r\": {}}}"

Test(policy, check_prints_what_each_role_may_do)
{
    outcome shown = sh("mayfly policy check " EXAMPLE);
    assert_exit(shown, 0);
    assert_has(shown.out, "role clerk\n  tools     run_command, read_file,");
    assert_has(shown.out, "programs  cat, grep, ls, rm, wc\n");
    assert_has(shown.out, "approval  run_command of rm\n");
    assert_has(shown.out, "timeout 5s, memory 128m");

    outcome saved = sh("cp '" SOURCE_DIR "/examples/approve.sh' . && (printf '\\xef\\xbb\\xbf'; "
                       "sed 's/$/\\r/' " EXAMPLE ") > p.json && mayfly policy check p.json");
    cr_assert_str_eq(saved.out, shown.out);
}

Test(policy, a_mistake_is_named)
{
    static const char *const cases[][2] = {
        {"", "not valid JSON"},
        {"{\"roles\": {\"r\": {}}}", "version must be 1"},
        {"{\"version\": 2, \"novelty\": 1}", "newer mayfly"},
        {"{\"version\": 1, \"roles\": {}}", "at least one role"},
        {"{\"version\": 1, \"roles\": {\"r\": {}, \"\\u0072\": {}}}", "\"r\" is given twice"},
        {WITH("\"rolls\": 1"), "\"rolls\""},
        {WITH("\"audit_code\": 1"), "audit_code"},
        {WITH("\"jwt\": {\"audience\": \"a\", \"key_file\": \"k\"}"), "jwt: issuer is required"},
        {WITH("\"jwt\": {\"issuer\": \"i\", \"key_file\": \"k\"}"), "jwt: audience is required"},
        {WITH("\"jwt\": {\"issuer\": \"i\", \"audience\": \"a\", \"key_file\": \"k\"}"),
         "jwt: key_file"},
        {WITH("\"approval\": {\"command\": \"ask\"}"), "approval: command"},
        {WITH("\"approval\": {\"command\": [\"./absent\"]}"), "approval: command: cannot run"},
        {WITH("\"approval\": {\"command\": [\"x\"], \"timeout\": 0}"), "approval: timeout"},
        {ROLE("\"tool\": []"), "roles.r: a role has an unknown field \"tool\""},
        {ROLE("\"tools\": [\"exec\"]"), "roles.r: tools: there is no tool \"exec\""},
        {ROLE("\"tools\": [\"execute_code\"]"), "roles.r: runtimes grants none"},
        {ROLE("\"runtimes\": [\"cobol\"]"), "roles.r: runtimes:"},
        {ROLE("\"limits\": {\"memroy\": 1}"), "roles.r: limits.memroy"},
        {ROLE("\"hosts\": [\"http://x/y\"]"), "roles.r: hosts:"},
        {ROLE("\"packages\": [\"-e .\"]"), "roles.r: packages:"},
        {ROLE("\"secrets\": [\"../x\"]"), "roles.r: secrets:"},
        {ROLE("\"paths\": [\"/work/a\"]"), "roles.r: paths:"},
        {ROLE("\"programs\": [\"git log\"]"), "roles.r: programs:"},
        {ROLE("\"sessions\": -1"), "roles.r: sessions:"},
        {ROLE("\"approve\": true"), "roles.r: approve must be"},
        {ROLE("\"approve\": [{}]"), "roles.r: approve[0]: tools"},
        {ROLE("\"approve\": [{\"tools\": [\"*\"], \"programs\": [\"rm\"]}]"),
         "approve[0]: programs"},
        {ROLE("\"programs\": [\"rm\"], "
              "\"approve\": [{\"tools\": [\"run_command\"], \"programs\": [\"rn\"]}]"),
         "approve[0]: programs: \"rn\" is not among"},
        {ROLE("\"approve\": [{\"tools\": [\"*\"]}]"), "needs approval.command"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        put("p.json", cases[i][0]);
        outcome refused = sh("mayfly policy check p.json");
        assert_exit(refused, 125);
        assert_has(refused.err, cases[i][1]);
    }
}

Test(policy, servers_do_not_start_on_a_doubt)
{
    put("bad.json", ROLE("\"tool\": []"));
    put("secret.json", ROLE("\"secrets\": [\"KEY\"]"));
    put("secret", SECRET);
    put("jwt.json", WITH(JWT_SETTINGS));
    static const char *const cases[][2] = {
        {"mcp --policy bad.json --role r", "\"tool\""},
        {"serve --no-auth --policy bad.json --role r", "\"tool\""},
        {"mcp --policy jwt.json --role q", "no role \"q\""},
        {"mcp --policy jwt.json", "--role"},
        {"mcp --role r", "--role needs --policy"},
        {"mcp --policy secret.json --role r", "--secret KEY"},
        {"mcp --policy jwt.json --role r --allow-host a.example", "the policy grants hosts"},
        {"mcp --audit absent/audit.jsonl", "audit log"},
        {"serve", "MAYFLY_TOKEN"},
        {"serve --policy secret.json", "--role"},
        {"serve --no-auth --policy jwt.json", "--role"},
        {"serve --policy jwt.json --isolation recycle", "single caller"},
        {"serve --no-auth --tls-cert secret", "go together"},
        {"serve --no-auth --tls-cert secret --tls-key secret", "cannot serve TLS"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        outcome refused = shf("MAYFLY_TOKEN= timeout 600 mayfly %s %s", cases[i][0],
                              *cases[i][0] == 's' ? "--listen 0" : "");
        assert_has(refused.err, cases[i][1]);
        assert_exit(refused, 125);
    }
}

Test(policy, damaged_text_is_read_or_refused_with_a_reason)
{
    MF_CLEANUP(mf_runtimes_free) mf_runtimes runtimes = {0};
    cr_assert_eq(mf_runtimes_load(&runtimes, NULL), 0);
    const char *example = sh("cat " EXAMPLE).out;
    unsigned seed = 6;
    int refused = 0;
    for (int round = 0; round < 3000; round++) {
        mf_auto_free char *text = strdup(example);
        size_t len = strlen(example);
        for (int n = 0; n <= round % 3; n++)
            text[(size_t)rand_r(&seed) % len] = "{}[]\"':,\\ 0a*/"[rand_r(&seed) % 15];
        mf_auto_policy mf_policy policy = {0};
        mf_error err = {0};
        int status = mf_policy_parse(&policy, text, len, &runtimes, &err);
        cr_assert(status < 0 ? *err.message != 0 : policy.role_count > 0);
        refused += status < 0;
    }
    cr_assert(refused > 1000 && refused < 3000);
}
