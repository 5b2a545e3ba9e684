/* cjose (with jansson) and json-c both work on every token here, in one process. */
#include "gateway/jwt.h"
#include "server.h"

static json_object *tokens;
static mf_jwt jwt;
static mf_error err;

static int load(const char *key_file, const char *secret_file)
{
    mf_jwt_free(&jwt);
    mf_set_string(&jwt.issuer, "us");
    mf_set_string(&jwt.audience, "mayfly");
    mf_set_string(&jwt.key_file, key_file);
    mf_set_string(&jwt.secret_file, secret_file);
    return mf_jwt_load_keys(&jwt, &err);
}

static bool accepts(const char *token)
{
    mf_auto_json json_object *claims = NULL;
    return mf_jwt_verify(&claims, &jwt, token, &err) == 0;
}

static void accepts_only(const char *key_file, const char *secret_file, const char *expected)
{
    cr_assert_eq(load(key_file, secret_file), 0, "%s", err.message);
    mf_auto_buf mf_buf names = MF_BUF(1000);
    mf_json_members(tokens, token) {
        if (accepts(json_object_get_string(token.val)))
            mf_buf_printf(&names, "%s ", token.key);
    }
    cr_assert_str_eq(mf_buf_text(&names), expected);
}

static void make_tokens(void)
{
    tokens = parsed(drive("tokens.py").out);
}

TestSuite(jwt, .init = make_tokens);

Test(jwt, each_key_accepts_only_its_own_good_tokens)
{
    accepts_only(NULL, "secret", "hs256 lists ");
    accepts_only("rsa.pem", NULL, "rs256 other_kid ");
    accepts_only("ec.pem", NULL, "es256 ");
    accepts_only("jwk.json", NULL, "es256 ");
    accepts_only("jwks.json", NULL, "rs256 es256 ");
    assert_exit(sh("cat rsa.pem ec.pem | sed 's/$/\\r/' > both.pem"), 0);
    accepts_only("both.pem", NULL, "rs256 es256 other_kid ");
}

Test(jwt, refusals_and_roles)
{
    cr_assert_eq(load(NULL, "secret"), 0);
    static const char *const reasons[][2] = {{"expired", "expired"},     {"endless", "no expiry"},
                                             {"early", "not valid yet"}, {"issuer", "issuer"},
                                             {"audience", "audience"},   {"no_subject", "subject"}};
    for (size_t i = 0; i < MF_COUNT(reasons); i++) {
        cr_assert(!accepts(mf_json_string(tokens, reasons[i][0])));
        assert_has(err.message, reasons[i][1]);
    }
    mf_auto_json json_object *claims = NULL;
    cr_assert_eq(mf_jwt_verify(&claims, &jwt, mf_json_string(tokens, "lists"), &err), 0);
    cr_assert(!mf_jwt_has_role(&jwt, claims, "user"));
    mf_set_string(&jwt.role_claim, "/realm/roles");
    cr_assert(mf_jwt_has_role(&jwt, claims, "user") && !mf_jwt_has_role(&jwt, claims, "use"));
}

Test(jwt, weak_and_misplaced_keys_are_refused)
{
    put("short", "hunter2");
    put("empty.json", "{\"keys\": []}");
    assert_exit(sh("openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 > private.pem"),
                0);
    static const char *const cases[][3] = {{"small.pem", NULL, "2048 bits"},
                                           {"p384.pem", NULL, "P-256"},
                                           {"private.pem", NULL, "private key"},
                                           {"empty.json", NULL, "no key"},
                                           {"secret", NULL, "secret_file"},
                                           {"absent", NULL, "absent"},
                                           {NULL, "short", "32 bytes"},
                                           {NULL, "rsa.pem", "not a shared secret"},
                                           {NULL, "jwks.json", "not a shared secret"}};
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        cr_assert_eq(load(cases[i][0], cases[i][1]), -1, "case %zu", i);
        assert_has(err.message, cases[i][2]);
    }
}

Test(jwt, no_damaged_token_is_accepted)
{
    unsigned seed = 6;
    static const char *const cases[][3] = {
        {NULL, "secret", "hs256"}, {"jwks.json", NULL, "rs256"}, {"jwks.json", NULL, "es256"}};
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        cr_assert_eq(load(cases[i][0], cases[i][1]), 0);
        const char *good = mf_json_string(tokens, cases[i][2]);
        for (int round = 0; round < 500; round++) {
            mf_auto_free char *token = strdup(good);
            /* The last digit has spare bits. */
            size_t where = (size_t)rand_r(&seed) % (strlen(good) - 1);
            token[where] = "\0.=Aa0 \xff"[rand_r(&seed) % 8];
            cr_assert(token[where] == good[where] || !accepts(token), "accepted %s", token);
        }
    }
}
