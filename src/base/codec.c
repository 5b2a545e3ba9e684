/* The EVP digests load providers on first use, which costs every command milliseconds. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "base/codec.h"

#include <limits.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

int mf_base64_encode(mf_buf *out, const void *data, size_t len)
{
    char *room = mf_buf_room(out, (len + 2) / 3 * 4);
    if (!room || len > INT_MAX / 2)
        return -1;
    mf_buf_grew(out, (size_t)EVP_EncodeBlock((unsigned char *)room, data, (int)len));
    return 0;
}

int mf_base64_decode(mf_buf *out, const char *text, size_t len)
{
    /* libcrypto takes a dash for the end of the data, and would drop the rest silently. */
    if (len > INT_MAX || (len && memchr(text, '-', len)))
        return -1;
    mf_auto_free unsigned char *bytes = malloc(len + 3);
    EVP_ENCODE_CTX *context = EVP_ENCODE_CTX_new();
    int body = 0;
    int tail = 0;
    bool ok = bytes && context;
    if (ok) {
        EVP_DecodeInit(context);
        ok = EVP_DecodeUpdate(context, bytes, &body, (const unsigned char *)text, (int)len) >= 0 &&
             EVP_DecodeFinal(context, bytes + body, &tail) > 0;
    }
    EVP_ENCODE_CTX_free(context);
    return ok ? mf_buf_add(out, bytes, (size_t)body + (size_t)tail) : -1;
}

json_object *mf_json_new_base64(const void *data, size_t len)
{
    mf_auto_buf mf_buf text = MF_BUF(INT_MAX - 1);
    if (mf_base64_encode(&text, data, len) < 0)
        return NULL;
    return json_object_new_string_len(text.data, (int)text.len);
}

/* Writes 2 * len digits and a NUL. */
static void to_hex(char *out, const void *data, size_t len)
{
    const unsigned char *bytes = data;
    for (size_t i = 0; i < len; i++) {
        *out++ = "0123456789abcdef"[bytes[i] >> 4];
        *out++ = "0123456789abcdef"[bytes[i] & 15];
    }
    *out = '\0';
}

void mf_sha256_hex(char out[MF_SHA256_HEX], const void *data, size_t len)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, data, len);
    SHA256_Final(digest, &context);
    to_hex(out, digest, sizeof digest);
}

int mf_random_hex(char *out, size_t size, mf_error *err)
{
    unsigned char bytes[32];
    char digits[2 * sizeof bytes + 1];
    if (getentropy(bytes, sizeof bytes) < 0)
        return mf_fail_errno(err, "cannot get random bytes");
    to_hex(digits, bytes, sizeof bytes);
    snprintf(out, size, "%s", digits);
    return 0;
}
