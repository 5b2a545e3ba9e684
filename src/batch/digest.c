#include "batch/digest.h"

#include <string.h>

void mf_digest_add(mf_digest *digest, const void *data, size_t len)
{
    char both[2 * MF_SHA256_HEX];
    char *end = stpcpy(both, digest->hex);
    mf_sha256_hex(end, data, len);
    mf_sha256_hex(digest->hex, both, strlen(both));
}
