/* One hash over any number of parts. */
#pragma once

#include "base/codec.h"

/* Zero is empty. */
typedef struct {
    char hex[MF_SHA256_HEX];
} mf_digest;

/* The new value is the SHA-256 of the old one followed by the part's own, both as hex digits. */
void mf_digest_add(mf_digest *digest, const void *data, size_t len);
