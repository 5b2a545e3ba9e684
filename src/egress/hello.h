/* Finds the server name in the first bytes of a TLS client. OpenSSL reads them and never answers.
 */
#pragma once

#include "egress/rules.h"

#include <openssl/types.h>

typedef struct {
    SSL *reader;
    bool complete, malformed;
    mf_target name; /* its host is empty if the client named none */
} mf_hello;

/* What hellos share, across threads too. NULL without memory. */
SSL_CTX *mf_hello_context(void);
void mf_hello_context_free(SSL_CTX *context);

/* Start from a zeroed one. 1 once the ClientHello is whole, 0 before, -1 if it is not one. */
int mf_hello_feed(mf_hello *hello, SSL_CTX *context, const char *data, size_t len);
void mf_hello_free(mf_hello *hello);
