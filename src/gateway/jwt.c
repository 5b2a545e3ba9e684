#include "gateway/jwt.h"

#include "gateway/parse.h"

#include <cjose/jws.h>
#include <string.h>
#include <time.h>

#define MAX_TOKEN (16 * MF_KIB)
/* A token is often used the moment it is made, by an issuer whose clock is a little ahead. */
#define EARLY_SECONDS 60

static void release_jws(cjose_jws_t **jws)
{
    if (*jws)
        cjose_jws_release(*jws);
}

/* A JWT has no padding, and cjose 0.6 aborts on padding in the wrong place. */
static bool well_formed(const char *token, size_t len)
{
    return len <= MAX_TOKEN && !strchr(token, '=');
}

static bool key_fits(const mf_jwt_key *key, cjose_header_t *header, const char *token)
{
    /* Older releases of cjose do not check the signature's length before they read it. */
    if (strlen(strrchr(token, '.') + 1) != (key->signature_bytes * 4 + 2) / 3)
        return false;
    const char *algorithm = cjose_header_get(header, CJOSE_HDR_ALG, NULL);
    const char *wanted = cjose_header_get(header, CJOSE_HDR_KID, NULL);
    const char *id = cjose_jwk_get_kid(key->jwk, NULL);
    return algorithm && strcmp(algorithm, key->algorithm) == 0 &&
           (!wanted || !id || strcmp(wanted, id) == 0);
}

static int verify_signature(json_object **claims, const mf_jwt *jwt, const char *token,
                            mf_error *err)
{
    size_t len = strlen(token);
    MF_CLEANUP(release_jws)
    cjose_jws_t *jws = well_formed(token, len) ? cjose_jws_import(token, len, NULL) : NULL;
    if (!jws)
        return mf_invalid(err, "the token is not a signed JWT");
    cjose_header_t *header = cjose_jws_get_protected(jws);
    mf_auto_free char *critical = cjose_header_get_raw(header, "crit", NULL);
    if (critical)
        return mf_invalid(err, "the token needs an extension that is not supported");
    for (size_t i = 0; i < jwt->key_count; i++) {
        uint8_t *payload = NULL;
        if (!key_fits(&jwt->keys[i], header, token) ||
            !cjose_jws_verify(jws, jwt->keys[i].jwk, NULL))
            continue;
        if (!cjose_jws_get_plaintext(jws, &payload, &len, NULL) ||
            mf_parse_request(claims, (const char *)payload, len, NULL) < 0)
            return mf_invalid(err, "the token's claims are not JSON");
        return 0;
    }
    return mf_invalid(err, "the token is not signed by a key of this server's");
}

static bool is_string(json_object *value, const char *expected)
{
    const char *text = NULL;
    return mf_json_want_string(&text, value, "", NULL) == 0 && strcmp(text, expected) == 0;
}

/* Whether a claim is that string, or a list with it. */
static bool holds(json_object *claim, const char *expected)
{
    mf_json_each(claim, item) {
        if (is_string(item, expected))
            return true;
    }
    return is_string(claim, expected);
}

static bool is_number(json_object *value)
{
    return json_object_is_type(value, json_type_int) ||
           json_object_is_type(value, json_type_double);
}

bool mf_jwt_expired(json_object *claims)
{
    return !((double)time(NULL) < json_object_get_double(mf_json_get(claims, "exp")));
}

static int check_claims(json_object *claims, const mf_jwt *jwt, mf_error *err)
{
    json_object *start = mf_json_get(claims, "nbf");
    const char *subject = NULL;
    if (!is_number(mf_json_get(claims, "exp")))
        return mf_invalid(err, "the token has no expiry (exp)");
    if (mf_jwt_expired(claims))
        return mf_invalid(err, "the token has expired");
    if (start &&
        !(is_number(start) && json_object_get_double(start) <= (double)time(NULL) + EARLY_SECONDS))
        return mf_invalid(err, "the token is not valid yet (nbf)");
    if (!is_string(mf_json_get(claims, "iss"), jwt->issuer))
        return mf_invalid(err, "the token is from another issuer (iss)");
    if (!holds(mf_json_get(claims, "aud"), jwt->audience))
        return mf_invalid(err, "the token is for another audience (aud)");
    if (mf_json_want_string(&subject, mf_json_get(claims, "sub"), "", NULL) < 0 || !*subject)
        return mf_invalid(err, "the token has no subject (sub)");
    return 0;
}

int mf_jwt_verify(json_object **claims, const mf_jwt *jwt, const char *token, mf_error *err)
{
    mf_auto_json json_object *unchecked = NULL;
    if (verify_signature(&unchecked, jwt, token, err) < 0 || check_claims(unchecked, jwt, err) < 0)
        return -1;
    *claims = mf_steal(&unchecked);
    return 0;
}

bool mf_jwt_has_role(const mf_jwt *jwt, json_object *claims, const char *role)
{
    const char *name = jwt->role_claim ? jwt->role_claim : "role";
    json_object *claim = NULL;
    if (*name != '/')
        return holds(mf_json_get(claims, name), role);
    return json_pointer_get(claims, name, &claim) == 0 && holds(claim, role);
}
