/* Base64, hashes and random names, from libcrypto and the kernel. */
#pragma once

#include "base/json.h"

#define MF_SHA256_HEX 65 /* with its NUL */

int mf_base64_encode(mf_buf *out, const void *data, size_t len);
/* Fails on malformed input, or at the buffer's ceiling, which sets out->failed. */
int mf_base64_decode(mf_buf *out, const char *text, size_t len);
json_object *mf_json_new_base64(const void *data, size_t len);

void mf_sha256_hex(char out[MF_SHA256_HEX], const void *data, size_t len);
/* Fills out with size - 1 unguessable hex digits, at most 64, and a NUL. */
int mf_random_hex(char *out, size_t size, mf_error *err);
