/* Reading the keys that tokens are checked against. */
#include "gateway/jwt.h"

#include "base/io.h"
#include "gateway/parse.h"

#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <string.h>

#define PEM_START "-----BEGIN"
#define P256_BYTES 32
#define MAX_RSA_BYTES 2048

/* Takes the key, which may be NULL. */
static int add_key(mf_jwt *jwt, cjose_jwk_t *jwk, mf_error *err)
{
    static const struct {
        const char *algorithm;
        size_t least, most; /* bits */
        size_t signature;   /* bytes; 0 for as many as the key has */
        const char *rule;
    } kinds[] = {
        [CJOSE_JWK_KTY_RSA] = {"RS256", 2048, SIZE_MAX, 0,
                               "an RSA key must have at least 2048 bits"},
        [CJOSE_JWK_KTY_EC] = {"ES256", 256, 256, 64, "an EC key must be on the curve P-256"},
        [CJOSE_JWK_KTY_OCT] = {"HS256", 256, SIZE_MAX, 32, "a secret must have at least 32 bytes"},
    };
    if (!jwk)
        return mf_invalid(err, "not a usable RSA key, P-256 key or secret");
    mf_jwt_key *key = MF_PUSH(jwt->keys, jwt->key_count);
    if (!key) {
        cjose_jwk_release(jwk);
        return mf_no_memory(err);
    }
    cjose_jwk_kty_t type = cjose_jwk_get_kty(jwk, NULL);
    size_t bits = cjose_jwk_get_keysize(jwk, NULL);
    *key = (mf_jwt_key){jwk, kinds[type].algorithm,
                        kinds[type].signature ? kinds[type].signature : (bits + 7) / 8};
    if (bits < kinds[type].least || bits > kinds[type].most)
        return mf_invalid(err, "%s", kinds[type].rule);
    return 0;
}

/* Writes one of the key's numbers, padded if asked, and returns its length or 0. */
static size_t key_number(uint8_t *out, size_t size, bool pad, const EVP_PKEY *key, const char *name)
{
    BIGNUM *number = NULL;
    int len = 0;
    if (EVP_PKEY_get_bn_param(key, name, &number) && (size_t)BN_num_bytes(number) <= size)
        len = BN_bn2binpad(number, out, pad ? (int)size : BN_num_bytes(number));
    BN_free(number);
    return (size_t)len;
}

static cjose_jwk_t *to_jwk(const EVP_PKEY *key)
{
    uint8_t first[MAX_RSA_BYTES];
    uint8_t second[MAX_RSA_BYTES];
    char curve[64];
    if (EVP_PKEY_is_a(key, "RSA")) {
        cjose_jwk_rsa_keyspec rsa = {.n = first, .e = second};
        rsa.nlen = key_number(first, sizeof first, false, key, OSSL_PKEY_PARAM_RSA_N);
        rsa.elen = key_number(second, sizeof second, false, key, OSSL_PKEY_PARAM_RSA_E);
        return cjose_jwk_create_RSA_spec(&rsa, NULL);
    }
    if (!EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL) ||
        strcmp(curve, SN_X9_62_prime256v1) != 0)
        return NULL;
    cjose_jwk_ec_keyspec point = {.crv = CJOSE_JWK_EC_P_256, .x = first, .y = second};
    point.xlen = key_number(first, P256_BYTES, true, key, OSSL_PKEY_PARAM_EC_PUB_X);
    point.ylen = key_number(second, P256_BYTES, true, key, OSSL_PKEY_PARAM_EC_PUB_Y);
    return cjose_jwk_create_EC_spec(&point, NULL);
}

static int add_pem(mf_jwt *jwt, const mf_buf *text, mf_error *err)
{
    if (strstr(text->data, "PRIVATE KEY"))
        return mf_invalid(err, "this is a private key; give what `openssl pkey -pubout` prints");
    BIO *source = BIO_new_mem_buf(text->data, (int)text->len);
    int status = 0;
    for (EVP_PKEY *key; status == 0 && (key = PEM_read_bio_PUBKEY(source, NULL, NULL, NULL));) {
        status = add_key(jwt, to_jwk(key), err);
        EVP_PKEY_free(key);
    }
    BIO_free(source);
    return status;
}

static bool absent_or(json_object *key, const char *member, const char *expected)
{
    const char *value = mf_json_string(key, member);
    return !value || strcmp(value, expected) == 0;
}

/* An issuer's key set often holds keys for other uses too. */
static bool verifies_tokens(json_object *key)
{
    return absent_or(key, "use", "sig") && absent_or(key, "crv", "P-256") &&
           ((absent_or(key, "kty", "RSA") && absent_or(key, "alg", "RS256")) ||
            (absent_or(key, "kty", "EC") && absent_or(key, "alg", "ES256")) ||
            (absent_or(key, "kty", "oct") && absent_or(key, "alg", "HS256")));
}

static int add_jwk(mf_jwt *jwt, json_object *key, mf_error *err)
{
    if (!verifies_tokens(key))
        return 0;
    /* Only the public members, and without padding, since cjose aborts on misplaced padding. */
    static const char *const members[] = {"kty", "crv", "n", "e", "x", "y", "k"};
    mf_auto_json json_object *plain = json_object_new_object();
    for (size_t i = 0; i < MF_COUNT(members); i++) {
        const char *value = mf_json_string(key, members[i]);
        if (value)
            mf_json_set(plain, members[i], mf_json_new_text(value, strcspn(value, "=")));
    }
    if (mf_json_string(key, "kid"))
        mf_json_set_string(plain, "kid", mf_json_string(key, "kid"));
    size_t len = 0;
    const char *text = mf_json_text(plain, &len);
    return add_key(jwt, cjose_jwk_import(text, len, NULL), err);
}

static int add_json(mf_jwt *jwt, const mf_buf *text, mf_error *err)
{
    mf_auto_json json_object *root = NULL;
    if (mf_parse_settings(&root, mf_buf_text(text), text->len, err) < 0)
        return mf_context(err, "not PEM, a JWK or a JWKS (a shared secret goes in secret_file)");
    json_object *keys = mf_json_get(root, "keys");
    mf_json_each(keys, key) {
        if (add_jwk(jwt, key, err) < 0)
            return mf_context(err, "keys[%zu]", key_index);
    }
    return keys ? 0 : add_jwk(jwt, root, err);
}

static int add_secret(mf_jwt *jwt, const mf_buf *text, mf_error *err)
{
    const char *bytes = mf_buf_text(text);
    /* Whoever has a public key could sign with it, if it were taken for a secret. */
    if (strstr(bytes, PEM_START) || strstr(bytes, "\"kty\""))
        return mf_invalid(err, "this is a key, not a shared secret; name it in key_file");
    size_t len = text->len;
    len -= len && bytes[len - 1] == '\n';
    len -= len && len < text->len && bytes[len - 1] == '\r';
    return add_key(jwt, cjose_jwk_create_oct_spec((const uint8_t *)bytes, len, NULL), err);
}

static int add_file(mf_jwt *jwt, const char *path, mf_error *err)
{
    MF_CLEANUP(mf_buf_wipe) mf_buf text = MF_BUF(MF_MIB);
    if (mf_read_file(&text, path, err) < 0)
        return -1;
    if (jwt->secret_file)
        return add_secret(jwt, &text, err);
    if (strstr(mf_buf_text(&text), PEM_START))
        return add_pem(jwt, &text, err);
    return add_json(jwt, &text, err);
}

int mf_jwt_load_keys(mf_jwt *jwt, mf_error *err)
{
    if (add_file(jwt, jwt->key_file ? jwt->key_file : jwt->secret_file, err) < 0)
        return mf_context(err, jwt->key_file ? "key_file" : "secret_file");
    if (!jwt->key_count)
        return mf_invalid(err, "key_file: it holds no key for RS256, ES256 or HS256");
    return 0;
}

void mf_jwt_free(mf_jwt *jwt)
{
    for (size_t i = 0; i < jwt->key_count; i++)
        cjose_jwk_release(jwt->keys[i].jwk);
    free(jwt->keys);
    free(jwt->issuer);
    free(jwt->audience);
    free(jwt->role_claim);
    free(jwt->key_file);
    free(jwt->secret_file);
    *jwt = (mf_jwt){0};
}
