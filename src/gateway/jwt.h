/* Verifying JSON Web Tokens, with cjose. */
#pragma once

#include "base/json.h"

#include <cjose/jwk.h>

/* A key's type decides its one algorithm, and a token has no say in it. */
typedef struct {
    cjose_jwk_t *jwk;
    const char *algorithm;
    size_t signature_bytes;
} mf_jwt_key;

typedef struct {
    char *issuer, *audience;
    char *role_claim;             /* a name or a JSON pointer; NULL for "role" */
    char *key_file, *secret_file; /* one of the two */
    mf_jwt_key *keys;
    size_t key_count;
} mf_jwt;

int mf_jwt_load_keys(mf_jwt *jwt, mf_error *err);
void mf_jwt_free(mf_jwt *jwt);

/* The claims, which have "sub" and "exp", if all is in order. No error quotes the token. */
int mf_jwt_verify(json_object **claims, const mf_jwt *jwt, const char *token, mf_error *err);
bool mf_jwt_expired(json_object *claims);
bool mf_jwt_has_role(const mf_jwt *jwt, json_object *claims, const char *role);
