/* A TLS ClientHello: the same server name however the bytes are cut. */
#include "fuzz.h"

#include "egress/hello.h"

#include <string.h>

static int read_name(mf_target *name, const char *text, size_t len, size_t piece)
{
    static SSL_CTX *context;
    if (!context)
        context = mf_hello_context();
    MF_CLEANUP(mf_hello_free) mf_hello hello = {0};
    int whole = 0;
    for (size_t at = 0; at < len && !whole; at += piece)
        whole = mf_hello_feed(&hello, context, text + at, MF_MIN(piece, len - at));
    *name = hello.name;
    return whole;
}

void fuzz(const char *text, size_t len)
{
    mf_target whole, cut;
    int outcome = read_name(&whole, text, len, len);
    CHECK(read_name(&cut, text, len, fuzz_piece(len)) == outcome);
    CHECK(outcome <= 0 || (strcmp(whole.host, cut.host) == 0 && !whole.wildcard && !whole.port));
}
